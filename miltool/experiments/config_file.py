"""Finds and reads an experiment's file. Nothing heavy is imported, so that refusal is quick."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from miltool.core.errors import ConfigError, listing, suggestion
from miltool.core.grids import children, refuse_large_grid
from miltool.core.limits import MAX_YAML_BYTES
from miltool.core.resources import check_nameable, shipped
from miltool.specs.yaml_reading import read_yaml


class ConfigFile(NamedTuple):
    """`path` gives the default name, and the folder that other paths are relative to."""

    path: Path
    text: str
    settings: dict[str, Any]


def read_config(config: str | Path) -> ConfigFile:
    """Read a YAML file, or a shipped experiment by its name."""
    check_nameable(path := Path(config))
    if not path.is_file():
        known = {file.stem: file for file in sorted(shipped("configs").glob("*.yaml"))}
        if str(config) not in known:
            if path.is_dir():
                inside = listing(sorted(path.glob("*.yaml"))) or "a YAML file"
                raise ConfigError(f"{config} is a folder; name {inside} instead.")
            hint = suggestion(path.stem, known)
            raise ConfigError(f"{config} is neither a file nor a shipped experiment. {hint}")
        path = known[str(config)]
    with path.open("rb") as file:
        return config_from(file.read(MAX_YAML_BYTES + 1), path)


def relative(path: Path, folder: Path) -> Path:
    """The way from a folder to a path; the whole path where there is none, as across drives."""
    whole, start = path.absolute(), folder.resolve()
    return Path(os.path.relpath(whole, start)) if whole.anchor == start.anchor else whole


def config_from(content: bytes, path: Path) -> ConfigFile:
    try:
        settings = read_yaml(content)
        if not isinstance(settings, dict):
            raise ConfigError("expected a mapping with the keys `datasets` and `methods`.")
        for label, spec in children(settings.get("methods")):
            refuse_large_grid(spec, f"methods.{label}")
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))  # YAML's other encoding
    return ConfigFile(path, content.decode("utf-16" if is_wide else "utf-8-sig"), settings)
