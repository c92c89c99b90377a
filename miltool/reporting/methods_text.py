"""Describes a run in plain sentences, for the Methods section of a paper.

The text says only what the run records, so that of an earlier release is shorter. `methods_data`
has the sentences on the bags, and `methods_statistics` those on the analysis. This module has those
on the models and the software. None of them imports matplotlib.

A method's *spec* is its type and settings as a config has them. `run.baseline` is the label of the
model of the covariates alone, and `run.model` is set if the run evaluated a fitted model.
"""

import re
from typing import Any

from miltool.core.known_covariates import COVARIATES_UNUSED
from miltool.core.param_grids import inline_yaml
from miltool.core.resources import core_versions
from miltool.experiments.records import MethodRecord, ModelRecord, Run
from miltool.experiments.results import RunResults
from miltool.reporting.blocks import Block, Paragraph
from miltool.reporting.methods_data import data_sentences, listed
from miltool.reporting.methods_statistics import statistics_sentences
from miltool.specs import builtin

_MAX_METHODS, _MAX_METHODS_IF_SWEPT = 8, 4  # that get a sentence each
_MAX_SETTING_LETTERS = 200
_LIBRARIES = ("python", "numpy", "scipy", "scikit-learn", "numba", "pandas", "torch")
_REGRESSIONS = {"classification": "logistic", "regression": "linear", "survival": "Cox"}


def methods_blocks(results: RunResults) -> list[Block]:
    """Return a paragraph each on the data, the models, the statistics and the software."""
    run = results.run
    paragraphs = [
        data_sentences(results),
        _model_sentences(run) + _covariate_sentences(run),
        statistics_sentences(results),
        _population_sentences(run),
        [f"The analysis was run with {_describe_versions(run.versions)}."] if run.versions else [],
    ]
    return [Paragraph(" ".join(sentences)) for sentences in paragraphs if sentences]


def _model_sentences(run: Run) -> list[str]:
    """Describe each method once, or the saved model that was evaluated."""
    added_rows = (run.baseline, run.proportions)
    methods = [m for m in run.methods if not m.instances_of and m.label not in added_rows]
    version = (run.model.versions if run.model else run.versions).get("miltool")
    families: dict[str, list[MethodRecord]] = {}
    for method in methods:  # the points of a sweep make one family
        families.setdefault(method.curve.series if method.curve else method.label, []).append(
            method
        )
    sentences = _saved_model_sentences(run.model) if run.model else []
    names = listed([f"'{name}'" for name in families], _MAX_METHODS)
    swept = list(dict.fromkeys(method.curve.parameter for method in methods if method.curve))
    if len(methods) == 1:
        sentences.append(f"The method was {names}.")
    elif swept:
        variants = f"{len(methods):,} variants of {names}"
        sentences.append(f"We compared {variants}, with several values of {listed(swept)}.")
    else:
        sentences.append(f"We compared {len(methods):,} methods: {names}.")
    if len(families) > (_MAX_METHODS_IF_SWEPT if swept else _MAX_METHODS):
        sentences.append("The file run.json has the settings of each.")
    else:
        for name, members in families.items():
            if description := _describe_family(name, members, run.task, version):
                subject = "It" if len(methods) == 1 else f"The method '{name}'"
                sentences.append(f"{subject} {description}.")
        if version and any(_is_built_in(method.spec) for method in methods):
            sentences.append(
                f"All settings not stated here were the defaults of miltool {version}."
            )
    if run.select:
        sentences.append(
            "Features were selected by minimum redundancy and maximum relevance (mRMR, with the "
            f"settings {run.select}), on the training bags alone."
        )
    if any(cell.tuned for cell in run.cells):
        sentences.append("Tuned settings were chosen by cross-validation within the training bags.")
    if failed := list(dict.fromkeys(f"'{c.method}'" for c in run.failed_cells)):
        where = "" if len(run.datasets) == 1 else " on at least one data set"
        sentences.append(f"The run of {listed(failed)} failed{where}.")
    if run.quoted:
        quoted = listed([f"'{label}'" for label in run.quoted], _MAX_METHODS)
        sentences.append(f"The scores of {quoted} were quoted from a paper.")
    return sentences


def _saved_model_sentences(model: ModelRecord) -> list[str]:
    name = f"The saved model {model.file}" if model.file else "A model that was fitted beforehand"
    checksum = f" (SHA-256 {model.sha256})" if model.sha256 else ""
    sentences = [f"{name}{checksum} was applied to the test bags without being fitted again."]
    if model.versions:
        sentences.append(f"It had been fitted with {_describe_versions(model.versions)}.")
    if model.training_sha256:
        sentences.append(f"Its training data had the checksum {model.training_sha256}.")
    return sentences


def _describe_family(name: str, members: list[MethodRecord], task: str, version: str | None) -> str:
    """Return words such as "had bins = 5" on a method or a sweep; "" if its name says all."""
    spec, points = members[0].spec, [member.curve for member in members if member.curve]
    settings = {key: value for key, value in spec.items() if key not in ("type", "object")}
    cls = _known_class(spec, task, version)
    settings |= {k: v for k, v in _defaults(cls).items() if k not in spec}
    clauses = []
    if "object" in spec:
        clauses.append(f"was {_shortened(str(spec['object']))}")
    elif "type" in spec and not _is_built_in(spec):
        clauses.append(f"was {_shortened(str(spec['type']))}, which is not part of miltool")
    elif "type" in spec and not _is_named_in(builtin.METHODS, spec):
        clauses.append(f"was the single-instance learner {spec['type']} on each bag's mean")
    elif cls and cls.__doc__:
        kind = "" if spec["type"] == name else f"miltool's {spec['type']}, "
        clauses.append(f"was {kind}{_summary(cls)}")
    elif spec.get("type", name) != name:
        clauses.append(f"was miltool's {spec['type']}")
    if points:
        values = sorted(point.value for point in points)
        spread = listed([f"{value:g}" for value in values])
        if len(values) > _MAX_METHODS:
            spread = f"{len(values)} values from {values[0]:g} to {values[-1]:g}"
        clauses.append(f"was run with {points[0].parameter} at {spread}")
        settings = _shared_settings(settings, [member.spec for member in members[1:]])
    if settings:
        described = [f"{key} = {_shortened(inline_yaml(value))}" for key, value in settings.items()]
        clauses.append(f"had {listed(described)}")
    return ". It ".join(clauses) if len(clauses) > 2 else ", and ".join(clauses)


def _shared_settings(settings: dict[str, Any], others: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the settings without those, at any depth, that differ in one of the other specs."""
    shared = {}
    for key, value in settings.items():
        values = [other.get(key, value) for other in others]
        if all(each == value for each in values):
            shared[key] = value
        elif all(isinstance(each, dict) for each in (value, *values)):
            shared[key] = _shared_settings(value, values)
    return shared


def _is_built_in(spec: dict[str, Any]) -> bool:
    return _is_named_in(builtin.METHODS + builtin.LEARNERS, spec)


def _is_named_in(rows: builtin.Rows, spec: dict[str, Any]) -> bool:
    return any(row[0] == spec.get("type") for row in rows)


def _known_class(spec: dict[str, Any], task: str, version: str | None) -> Any:
    """Return the class of a built-in method if this very version of miltool fitted it, or None."""
    if not _is_named_in(builtin.METHODS, spec) or version != core_versions()["miltool"]:
        return None
    from miltool.specs.registry import METHODS

    entry = METHODS[spec["type"]]
    return entry.load(task) if task in entry.classes else None


def _defaults(cls: Any) -> dict[str, Any]:
    """Return a class's defaults with its learner, but not the others that it chooses for itself."""
    if cls is None:
        return {}
    from miltool.specs import parameters  # scikit-learn is slow to import

    defaults = parameters.default_parameters(cls)
    if "estimator" in defaults:
        defaults["estimator"] = parameters.describe_default_learner(cls) or None
    return {k: v for k, v in defaults.items() if isinstance(v, str | int | float | tuple)}


def _summary(cls: Any) -> str:
    """Return the first sentence of a class's docstring, as a phrase that can follow "was"."""
    text = " ".join(cls.__doc__.partition("\n\n")[0].split()).replace("`", "").removesuffix(".")
    return re.sub(r"^[A-Z][a-z]* (?!Density)", lambda word: word[0].lower(), text)


def _covariate_sentences(run: Run) -> list[str]:
    """Say how the covariates were used, and what the rows with and without them are."""
    names = list(dict.fromkeys(name for data in run.datasets for name in data.covariates))
    if not names or (run.model and not run.baseline):  # such a model may never have seen them
        return []
    regression = f"{_REGRESSIONS[run.task]} regression"
    noun = "covariate" if len(names) == 1 else "covariates"
    sentences = [
        f"A method's score of the instances was joined with the {noun} {listed(names)} by a "
        f"penalised {regression}, which was fitted to held-out scores of the training bags and "
        "kept only if the covariates helped there.",
        "There, a numeric covariate with more than three values could have one slope below its "
        "mean and another above it, and a missing covariate took its mean among the training bags.",
    ]
    held_out = {data.name for data in run.datasets if data.held_out}
    unused = (c for c in run.cells if c.dataset in held_out and COVARIATES_UNUSED in c.choices)
    if labels := list(dict.fromkeys(f"'{cell.method}'" for cell in unused)):
        where = " on at least one data set" if len(run.datasets) > 1 else ""
        sentences.append(f"For {listed(labels)} they did not help{where}, and were not kept.")
    if any(method.instances_of for method in run.methods):
        sentences.append(
            "A row marked '(instances alone)' is the same fitted method without the covariates."
        )
    if run.baseline:
        sentences.append(f"The row '{run.baseline}' is that regression on the covariates alone.")
    return sentences


def _population_sentences(run: Run) -> list[str]:
    """Say what the row of proportions is, and how the populations were tested."""
    if not (datasets := [data for data in run.datasets if data.populations]):
        return []
    columns = listed(list(dict.fromkeys(f"'{data.populations}'" for data in datasets)))
    confounders = list(dict.fromkeys(f"'{name}'" for d in datasets for name in d.confounders))
    is_cross_validated = not all(data.held_out for data in datasets)
    intercepts = ["each test fold"] if is_cross_validated else []
    intercepts += [f"each value of {listed(confounders)}"] if confounders else []
    with_intercepts = f", with an intercept for {listed(intercepts)}" if intercepts else ""
    if covariates := list(dict.fromkeys(f"'{name}'" for d in datasets for name in d.covariates)):
        with_intercepts += f", adjusted for {listed(covariates)} (complete cases)"
    doubled = ", which was doubled to allow for cross-validation" if is_cross_validated else ""
    regression = f"a penalised {_REGRESSIONS[run.task]} regression on their standardised shares"
    return [
        f"The instances' populations were given by {columns}.",
        *([f"The row '{run.proportions}' is {regression} of each bag."] if run.proportions else []),
        "A population's part in a bag's score was the sum of its instances' centred held-out "
        "scores, divided by the bag's size.",
        f"It was regressed on the outcome across bags{with_intercepts}.",
        "The test was a one-sided t-test with the larger of the classical and the cluster-robust "
        f"variance{doubled}.",
        "The p-values were corrected for the number of populations by Holm's method.",
    ]


def _describe_versions(versions: dict[str, str]) -> str:
    """Return words such as "miltool 0.4.0 (Python 3.11.7 and numpy 2.4.6)"."""
    known = [f"{name} {versions[name]}" for name in _LIBRARIES if name in versions]
    libraries = f" ({listed(known).replace('python', 'Python')})" if known else ""
    return f"miltool {versions.get('miltool', '')}".strip() + libraries


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_SETTING_LETTERS else f"{text[:_MAX_SETTING_LETTERS]}…"
