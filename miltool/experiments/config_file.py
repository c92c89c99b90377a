"""Finds an experiment's YAML file and parses it; `config` then checks what it says.

Nothing heavy is imported here, so that a bad file is refused quickly. A *spec* is a method as the
config writes it. Its *grid* is all the combinations of the values that it lists to tune or sweep.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple

from miltool.core.errors import ConfigError, did_you_mean, quoted_list
from miltool.core.limits import MAX_YAML_BYTES
from miltool.core.param_grids import child_nodes, refuse_large_grid
from miltool.core.resources import check_path_encodable, shipped_folder
from miltool.specs.yaml_reading import read_yaml


class ConfigFile(NamedTuple):
    """A config's text, and the mapping that it holds.

    `path` gives the experiment's default name, and the folder that other paths are relative to.
    """

    path: Path
    text: str
    settings: dict[str, Any]


def read_config(config: str | Path) -> ConfigFile:
    """Read a config, given the path of a YAML file or the name of one that ships with miltool."""
    path = Path(config)
    check_path_encodable(path)  # in the locale's encoding of file names
    if not path.is_file():
        shipped = {file.stem: file for file in sorted(shipped_folder("configs").glob("*.yaml"))}
        if str(config) not in shipped:
            if path.is_dir():
                candidates = quoted_list(sorted(path.glob("*.yaml"))) or "a YAML file"
                raise ConfigError(f"{config} is a folder; name {candidates} instead.")
            hint = did_you_mean(path.stem, shipped)
            raise ConfigError(f"{config} is neither a file nor a shipped experiment. {hint}")
        path = shipped[str(config)]
    with path.open("rb") as file:
        return parse_config(file.read(MAX_YAML_BYTES + 1), path)


def relative_path(path: Path, folder: Path) -> Path:
    """Return `path` relative to `folder`, or absolute if it lies on another drive."""
    absolute, start = path.absolute(), folder.resolve()
    return Path(os.path.relpath(absolute, start)) if absolute.anchor == start.anchor else absolute


def parse_config(content: bytes, path: Path) -> ConfigFile:
    """Parse a config's bytes. Raise if they are no mapping, or a method's grid is too large."""
    try:
        settings = read_yaml(content)
        if not isinstance(settings, dict):
            raise ConfigError("expected a mapping with the keys `datasets` and `methods`.")
        for label, spec in child_nodes(settings.get("methods")):  # of a dict or a list
            refuse_large_grid(spec, f"methods.{label}")
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    is_utf16 = content.startswith((b"\xff\xfe", b"\xfe\xff"))  # the byte order marks
    return ConfigFile(path, content.decode("utf-16" if is_utf16 else "utf-8-sig"), settings)
