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
# Members that other modules of miltool use, and that are no part of the public interface.
INTERNAL = """
    all_estimators calibrate_scores call_hook check_outcome check_settings combined_proba
    combined_removal_scores decision_thresholds default_positive drop_unlabelled effective_params
    embed_new_bags exceeds_load_limit excluding file_ranges fit_baseline_hazard fit_boosting_round
    fit_device fit_for_task fit_remarks fit_risk_cut for_class_codes get_params instance_log_ratios
    instances_by_column is_training map_by_size min_max needs_covariates nested_estimators
    refuse_if_large score_new_bags sorted_columns split_into_runs task_type test_part
    threshold_objective to_svr training_classes training_indices transform_clean transform_features
    will_calibrate with_caps with_covariates with_scaling with_targets
""".split()  # noqa: SIM905


def signature(function):
    whole = inspect.signature(inspect.unwrap(function))  # with the reading options as `**options`
    plain = [
        one.replace(annotation=one.empty)
        for name, one in whole.parameters.items()
        if name != "self"
    ]
    return str(whole.replace(parameters=plain, return_annotation=whole.empty))


def markdown(docstring, with_reading_options=False):
    """The text, with examples as code and each section of parameters or attributes as a list."""
    text, *sections = re.split(r"\n(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(docstring or ""))
    parts = [text.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Other Parameters" and not with_reading_options:
            parts.append("It also takes the reading options of [`load_dataset`](#load_dataset).")
            continue
        if title in PROSE:
            body = re.sub(r"(?m)^(>>> .*(\n.+)*)", r"```pycon\n\1\n```", body.strip())
            parts.append(f"{title}:\n\n" + re.sub(r"(?m)^\.\. ", "- ", body))
            continue
        items = []
        for entry in re.split(r"\n(?=\S)", body.strip()):
            heading, _, about = entry.partition("\n")
            name, _, kind = heading.partition(" : ")
            line = f"- `{name}`" + (f" ({kind})" if kind else "") + (f": {about}" if about else "")
            items.append(textwrap.fill(" ".join(line.split()), 120, subsequent_indent="  "))
        parts.append(f"{title}:\n\n" + "\n".join(items))
    return re.sub(r"(\[\d+\])_", r"\1", "\n\n".join(parts))  # a citation


def members(name, kind):
    """Those with a docstring; what the bases give to every method stands under the bases."""
    inherited = {owner for base in BASES for owner in getattr(miltool, base).__mro__}
    for member, value in inspect.getmembers(kind):
        owner = next((one for one in kind.__mro__ if member in vars(one)), object)
        is_own = owner.__module__.startswith("miltool.") and (
            name in BASES or owner not in inherited
        )
        is_learners = owner.__module__.startswith("miltool.learners") and owner is not kind
        is_hidden = member.startswith(("_", "set_")) or member in INTERNAL
        if is_own and not is_learners and not is_hidden:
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
        parts += [f"## {name}", call, markdown(value.__doc__, name == "load_dataset")]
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
