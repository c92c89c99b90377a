"""Run the manual's worked examples, and write their output and their plots into the pages.

    python docs/tools/examples.py [PAGE...]

Each page runs in an empty folder, block by block, with the `miltool` of this Python:

- In a `console` block, each command is run, and what it prints is put under it.
- In a `pycon` block, the same is done for each Python statement.
- A block that begins with a file's name in a comment, such as `# mine.py`, is saved as that file.
- Any other block is only an illustration.

A picture `../images/PAGE/NAME.png` is then copied from the file of that name that the page made.
"""

import contextlib
import doctest
import io
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

import miltool

DOCS = Path(__file__).resolve().parents[1]
PAGES = [DOCS / "start/tutorial.md", DOCS / "start/python.md", *sorted(DOCS.glob("guides/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)  # with its continued lines
PICTURE_DPI = 130


def in_bash(command):
    """Return what a command prints, with its messages, as a terminal would show it."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1"},
    )
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stdout}")
    return done.stdout


def run_commands(block, shell):
    shown = ""
    for command in COMMAND.findall(block):
        shown += f"$ {command}\n"
        if command.startswith("cd "):
            os.chdir(command.removeprefix("cd "))
        else:
            shown += shell(command)
    return shown


def run_statements(block, names):
    shown = ""
    for example in doctest.DocTestParser().get_examples(block):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(example.source, "<example>", "single"), names)
        shown += ">>> " + "... ".join(example.source.splitlines(keepends=True)) + printed.getvalue()
    return shown


def with_real_output(text, shell=in_bash, names=None):
    """Run a page in the working folder, and return its text with the output of this run."""
    names = {"__name__": "__main__"} if names is None else names

    def run_block(match):
        language, block = match.groups()
        if language == "console":
            block = run_commands(block, shell)
        elif language == "pycon":
            block = run_statements(block, names)
        elif file := re.match(r"# (\w+\.\w+)\n", block):
            Path(file[1]).write_text(block, encoding="utf-8")
        block = re.sub(r" +\n", "\n", block)
        return f"```{language}\n{block}```"

    return BLOCK.sub(run_block, text)


def pictures(page, text):
    """Return the path in the manual of each picture that a page shows of its own run."""
    names = re.findall(rf"\]\(\.\./images/{page.stem}/(.+?)\)", text)
    return [DOCS / "images" / page.stem / name for name in names]


def copy_picture(source, target):
    """Copy a plot at a size and with a palette that suit a page, since git keeps every version."""
    picture = Image.open(source)
    size = [round(pixels * PICTURE_DPI / picture.info["dpi"][0]) for pixels in picture.size]
    picture = picture.convert("RGB").resize(size, Image.Resampling.LANCZOS)
    target.parent.mkdir(exist_ok=True)
    picture.quantize(method=Image.Quantize.FASTOCTREE).save(target, optimize=True)


def refresh(page):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        text = with_real_output(page.read_text(encoding="utf-8"))
        for target in pictures(page, text):
            (source,) = Path(folder).rglob(target.name)
            copy_picture(source, target)
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    sys.path.insert(0, "")  # a page imports from the working folder, as an interactive Python does
    miltool.load_dataset("fox")  # stop now, rather than write Table 1 without its downloaded sets
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        print(page.relative_to(DOCS.parent), flush=True)
        refresh(page)
