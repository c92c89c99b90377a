"""Runs a page of the manual as `make examples` does, but with miltool in this process."""

import io
import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd
from click.testing import CliRunner

from docs.tools import examples
from miltool.cli import main

ROOT = Path(__file__).parents[2]


def read(page):
    return (examples.DOCS / page).read_text(encoding="utf-8")


def blocks(text, language):
    return [block for kind, block in examples.BLOCK.findall(text) if kind == language]


def table(text):
    return pd.read_csv(io.StringIO(text))


def words(text):
    """The lines without their numbers, which may differ between machines and versions."""
    return [re.findall(r"\b[A-Za-z_]+\b", line) for line in text.splitlines()]


class Page:
    """A page that has been run in the working folder, after any replacements in its text."""

    def __init__(self, name, replacements=None):
        self.shown, self.names, self._stdouts = read(name), {"__name__": "__main__"}, {}
        for old, new in (replacements or {}).items():
            assert old in self.shown
            self.shown = self.shown.replace(old, new)
        self.printed = examples.with_real_output(self.shown, self._run, self.names)
        for picture in examples.pictures(Path(name), self.shown):
            assert any(Path().rglob(picture.name)), picture

    def _run(self, command):
        if not command.startswith("miltool "):
            return examples.in_bash(command)
        line, *redirection = re.split(r" (?=[|>] )", command.replace("\\\n", ""))
        result = CliRunner().invoke(main, shlex.split(line)[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        self._stdouts[line] = result.stdout
        if not redirection:
            return result.output
        shell = {"shell": True, "encoding": "utf-8", "input": result.stdout}
        return result.stderr + subprocess.check_output(f"cat {redirection[0]}", **shell)

    def stdout(self, part):
        """All that the one command with this text in it printed."""
        (found,) = [stdout for line, stdout in self._stdouts.items() if part in line]
        return found

    def assert_shows_what_is_printed(self):
        assert words(self.printed) == words(self.shown), "run `make examples`"
