"""A Sphinx extension that makes a page for each command and each public name, from the source.

It also turns inline code such as `miltool compare` or `miltool.fit` into a link to that page.
"""

import inspect
import re
import shutil
from pathlib import Path

from docutils import nodes
from sphinx.addnodes import pending_xref

import miltool
from miltool.cli import COMMANDS

FOLDER = "docs/reference/generated"
BASES = ("BagClassifier", "BagRegressor", "BagSurvival", "BagTransformer")
# Each section of the API's index has the names from its first one up to the next section's.
SECTIONS = {
    "compare": "Experiments and their results",
    "fit": "Models",
    "info": "Data",
    "make_method": "Estimators from specs and from files",
    "BagClassifier": "Writing a method or a metric",
    "MiltoolError": "Errors and warnings",
    "Auto": "Methods",
    "CCLLR": "Embeddings and feature selection",
    "C45": "Learners",
}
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


def public_members(name):
    """Yield a class's documented members. Those that every method inherits stand under its base."""
    cls = getattr(miltool, name)
    inherited = {owner for base in BASES for owner in getattr(miltool, base).__mro__}
    for member, value in inspect.getmembers(cls):
        owner = next((one for one in cls.__mro__ if member in vars(one)), object)
        is_own = owner.__module__.startswith("miltool.") and (
            name in BASES or owner not in inherited
        )
        is_learners = owner.__module__.startswith("miltool.learners") and owner is not cls
        is_hidden = member.startswith(("_", "set_")) or member in INTERNAL
        is_method = inspect.isfunction(value) or inspect.ismethod(value)
        is_property = inspect.isdatadescriptor(value) or hasattr(value, "attrname")
        if is_own and not (is_learners or is_hidden) and (is_method or is_property):
            yield from [member] if value.__doc__ else []


def heading(title, underline):
    return f"{title}\n{underline * len(title)}\n\n"


def name_page(name):
    page = heading(name, "=") + ".. currentmodule:: miltool\n\n"
    cls = getattr(miltool, name)
    if not inspect.isclass(cls):
        return f"{page}.. autofunction:: {name}\n"
    page += f".. autoclass:: {name}\n"
    for member in public_members(name):
        directive = "automethod" if callable(getattr(cls, member)) else "autoattribute"
        page += f"\n   .. {directive}:: {member}\n"
    for base in BASES:
        if name != base and issubclass(cls, getattr(miltool, base)):
            page += f"\nIt has ``fit`` and all the other functions of ``miltool.{base}``.\n"
    return page


def command_page(name):
    return f".. click:: miltool.cli.{name}:{name}\n   :prog: miltool {name}\n"


def name_index():
    text = ".. currentmodule:: miltool\n"
    for name in miltool.__all__:
        if name in SECTIONS:
            text += "\n" + heading(SECTIONS[name], "-")
            text += ".. autosummary::\n   :toctree: generated\n   :signatures: none\n\n"
        text += f"   {name}\n"
    return text


def command_index():
    text = ".. list-table::\n   :header-rows: 1\n\n   * - Command\n     - Purpose\n"
    for name in COMMANDS:
        purpose = miltool.cli.main.get_command(None, name).get_short_help_str(limit=200)
        text += f"   * - ``miltool {name}``\n     - {purpose}\n"
    pages = "".join(f"   generated/miltool-{name}\n" for name in COMMANDS)
    return f"{text}\n.. toctree::\n   :hidden:\n\n{pages}"


def write_pages(app):
    folder = Path(app.srcdir, FOLDER)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    files = {"names.txt": name_index(), "commands.txt": command_index()}
    files |= {f"miltool.{name}.rst": name_page(name) for name in miltool.__all__}
    files |= {f"miltool-{name}.rst": command_page(name) for name in COMMANDS}
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def link_inline_code(app, doctree):
    pages = {f"miltool.{name}": f"miltool.{name}" for name in miltool.__all__}
    pages |= {f"miltool {name}": f"miltool-{name}" for name in COMMANDS}
    for code in list(doctree.findall(nodes.literal)):
        start = re.match(r"miltool[. ]\w+", code.astext())
        is_linked = isinstance(code.parent, nodes.reference | pending_xref | nodes.title)
        if start and start[0] in pages and not is_linked:
            uri = app.builder.get_relative_uri(app.env.docname, f"{FOLDER}/{pages[start[0]]}")
            code.replace_self(nodes.reference("", "", code.deepcopy(), internal=True, refuri=uri))


def escape_fitted_names(app, what, name, value, options, lines):
    """Keep a name such as n_features_in_, in an attribute's shape, from being read as a link."""
    for number, line in enumerate(lines):
        if entry := re.fullmatch(r"(\w+ : )(.+)", line):
            lines[number] = entry[1] + re.sub(r"_\b", r"\\_", entry[2])


def omit_reading_options(app, what, name, value, options, lines):
    """List the many reading options only under `load_dataset`, to which the others refer."""
    if "Other Parameters" in lines and name != "miltool.load_dataset":
        start = lines.index("Other Parameters")
        underlines = [n for n in range(start + 2, len(lines)) if lines[n].startswith("---")]
        del lines[start : underlines[0] - 1 if underlines else None]


def omit_arguments(app, context, lines):
    """Drop the list of a command's arguments, which says no more than its usage line."""
    lines.clear()


def setup(app):
    app.connect("autodoc-process-docstring", escape_fitted_names, priority=100)
    app.connect("autodoc-process-docstring", omit_reading_options, priority=100)
    app.connect("sphinx-click-process-arguments", omit_arguments)
    app.connect("builder-inited", write_pages)
    app.connect("doctree-read", link_inline_code)
