"""Lets the command read accented arguments and file names under an ASCII locale."""

import os
import sys
from pathlib import Path


def restart_in_utf8() -> None:
    """Python fixes the encoding of file names as it starts, so only a new start can change it.

    A program that calls the command as a function is left alone.
    """
    program = Path(sys.argv[0])
    is_command = program.name == "miltool" or program.parts[-2:] == ("miltool", "__main__.py")
    if is_command and sys.getfilesystemencoding() == "ascii" and os.getenv("PYTHONUTF8") != "1":
        os.execve(
            sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"}
        )
