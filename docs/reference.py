"""Writes docs/api.md from the docstrings, and the stub that shows editors the lazy names.

Run `make docs` after changing either.
"""

import inspect
import re
import textwrap
from pathlib import Path

import miltool

ROOT = Path(__file__).parents[1]
BASES = ("BagClassifier", "BagRegressor", "BagSurvival", "BagTransformer")
PROSE = ("Examples", "Notes", "References")  # the sections that list no names


def signature(function):
    whole = inspect.signature(function)
    plain = [
        one.replace(annotation=one.empty)
        for name, one in whole.parameters.items()
        if name != "self"
    ]
    return str(whole.replace(parameters=plain, return_annotation=whole.empty))


def markdown(docstring):
    """The text, with examples as code and each section of parameters or attributes as a list."""
    text, *sections = re.split(r"\n(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(docstring or ""))
    parts = [text.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title in PROSE:
            body = re.sub(r"(?m)^(>>> .*(\n.+)*)", r"```pycon\n\1\n```", body.strip())
            parts.append(f"{title}:\n\n" + re.sub(r"(?m)^\.\. (\[\w+\] )?", "- ", body))
            continue
        items = []
        for entry in re.split(r"\n(?=\S)", body.strip()):
            heading, _, about = entry.partition("\n")
            name, _, kind = heading.partition(" : ")
            line = f"- `{name}`" + (f" ({kind})" if kind else "") + (f": {about}" if about else "")
            items.append(textwrap.fill(" ".join(line.split()), 120, subsequent_indent="  "))
        parts.append(f"{title}:\n\n" + "\n".join(items))
    return "\n\n".join(parts)


def members(name, kind):
    """Those with a docstring; what the bases give to every method stands under the bases."""
    inherited = {owner for base in BASES for owner in getattr(miltool, base).__mro__}
    for member, value in inspect.getmembers(kind):
        owner = next((one for one in kind.__mro__ if member in vars(one)), object)
        is_own = owner.__module__.startswith("miltool.") and (
            name in BASES or owner not in inherited
        )
        is_learners = owner.__module__.startswith("miltool.learners") and owner is not kind
        if is_own and not is_learners and not member.startswith(("_", "set_")):
            if (inspect.isfunction(value) or inspect.ismethod(value)) and value.__doc__:
                yield f"{member}{signature(value)}", value.__doc__
            elif inspect.isdatadescriptor(value) or hasattr(value, "attrname"):
                yield from [(member, value.__doc__)] if value.__doc__ else []


def page():
    parts = [
        "# API reference",
        "Made from the docstrings by `make docs`. Every name is in `miltool`.",
    ]
    for name in miltool.__all__:
        value = getattr(miltool, name)
        is_error = isinstance(value, type) and issubclass(value, Exception)
        call = "" if is_error or name in BASES else f"`{name}{signature(value)}`"
        parts += [f"## {name}", call, markdown(value.__doc__)]
        for heading, docstring in members(name, value) if isinstance(value, type) else ():
            parts += [f"### `{name}.{heading}`", markdown(docstring)]
    return "\n\n".join(filter(None, parts)) + "\n"


def stub():
    lines = sorted(
        f"from {getattr(miltool, name).__module__} import {name} as {name}"
        for name in miltool.__all__
    )
    return "# Made by `make docs`.\n\n" + "\n".join(lines) + "\n"


def files():
    return {ROOT / "docs" / "api.md": page(), ROOT / "miltool" / "__init__.pyi": stub()}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
