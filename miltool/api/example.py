"""Copy the files that the manual's tutorial and guides work on, and the shipped configs."""

from pathlib import Path

from miltool.core.errors import MiltoolError
from miltool.core.resources import shipped_folder, write_atomically

FILES = (
    *("molecules.csv", "new.csv", "conformers.csv", "held_out.csv"),
    *("study.yaml", "make_slides.py", "make_cells.py"),
)


def copy_example(folder: Path) -> None:
    """Copy the example files to a folder, or none of them if that would replace another file."""
    source = shipped_folder("data") / "example"
    contents = {folder / name: (source / name).read_bytes() for name in FILES}
    for config in shipped_folder("configs").glob("*.yaml"):
        contents[folder / "configs" / config.name] = config.read_bytes()
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise MiltoolError(f"{path} exists and differs from the example; name a new folder.")
    for path, content in contents.items():
        write_atomically(path, content)
