"""Makes `python -m miltool` the same as the command `miltool`."""

from miltool.cli import main

if __name__ == "__main__":
    main(prog_name="miltool")
