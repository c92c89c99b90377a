"""Writes the type stub that shows editors the names which `miltool` imports lazily: `make stub`."""

from pathlib import Path

import miltool

PATH = Path(__file__).parents[1] / "miltool" / "__init__.pyi"


def stub():
    lines = sorted(
        f"from {getattr(miltool, name).__module__} import {name} as {name}"
        for name in miltool.__all__
    )
    return "# Made by `make stub`.\n\n" + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PATH.write_text(stub(), encoding="utf-8")
