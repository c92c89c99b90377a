"""The sentences of a Methods section that say which bags a run used, and how it split them.

A `DatasetRecord` describes a data set of a run. It is `held_out` if it has a fixed test set. Its
`tested` and `trained` count the test and the training bags by class or, for survival, without and
with an event. Its `protocol` says in a few words how the bags were split.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from miltool.analysis.table import ScoreTable
from miltool.core.param_grids import inline_yaml
from miltool.core.tasks import SURVIVAL
from miltool.core.wording import join_names, pluralise
from miltool.experiments.records import HELD_OUT, DatasetRecord, ModelRecord
from miltool.experiments.results import RunResults

_MAX_DATASETS = 3  # that are each described in full
_MAX_NAMES = 20
_DRAWN_FOLDS = re.compile(r"(\d+)×(\d+)-fold CV, (.*?)(, by group)?")
_GIVEN_FOLDS = re.compile(r"(\d+) given folds")


def listed(names: Sequence[str], limit: int = _MAX_NAMES) -> str:
    """Join names as in "a, b and c", and spell out more of them than a note would."""
    return join_names(names, limit)


def data_sentences(results: RunResults) -> list[str]:
    """Describe each data set of a run or, if there are many, all of them together."""
    present = [dataset for dataset in results.run.datasets if not dataset.missing]
    by_family = {dataset.family or dataset.name: dataset for dataset in present}
    datasets = [data.model_copy(update={"name": name}) for name, data in by_family.items()]
    has_one_size = all(
        _counts(data) == _counts(by_family[data.family or data.name]) for data in present
    )
    if len(datasets) > _MAX_DATASETS or not has_one_size:
        sentences = _describe_many(datasets, sorted({dataset.bags for dataset in present}))
    else:
        sentences = [text for dataset in datasets for text in _describe_one(dataset, results)]
    by_design: dict[str, list[str]] = {}
    for dataset in datasets:
        if design := _describe_design(dataset, is_brief=len(datasets) > _MAX_DATASETS):
            by_design.setdefault(design, []).append(dataset.name)
    for design, names in by_design.items():
        where = "Performance" if len(names) == len(datasets) else f"On {listed(names)}, performance"
        sentences.append(f"{where} was estimated {design}.")
    sentences += _describe_generators(datasets) + _describe_variations(present, results)
    if missing := [dataset.name for dataset in results.run.datasets if dataset.missing]:
        sentences.append(f"The data of {listed(missing)} could not be obtained.")
    return sentences


def _describe_generators(datasets: list[DatasetRecord]) -> list[str]:
    """Give the arguments of each generated data set, but for those that were swept."""
    sentences = []
    for data in (data for data in datasets if data.generated):
        fixed = (item for item in data.generated.items() if item[0] not in data.swept)
        arguments = listed([f"{name} = {inline_yaml(value)}" for name, value in fixed], 20)
        sentences.append(f"The bags of {data.name} were drawn by make_bags, with {arguments}.")
    return sentences


def _describe_variations(datasets: list[DatasetRecord], results: RunResults) -> list[str]:
    """Say what was swept over the data, and how training subsets and seeds were used."""
    sentences, swept = [], defaultdict[tuple[str, str], dict[str, None]](dict)
    for data in datasets:
        for name, value in data.swept.items():
            is_all = (name, value) == ("train_size", None)
            swept[data.family, name]["all" if is_all else inline_yaml(value)] = None
        if data.train_size and "train_size" not in data.swept:
            sentences.append(f"On {data.name}, a model was fitted on {data.train_size:g} bags.")
    for (family, name), values in swept.items():
        sentences.append(f"On {family}, {name} took the values {listed(list(values), 20)}.")
    if any(data.train_size for data in datasets):
        sentences.append(
            "Subsets of the training bags were drawn at random, with groups kept whole and any "
            "classes in proportion, and were the same for all methods."
        )
    if counts := sorted({*ScoreTable.from_results(results).n_seeds.values()}):
        times = join_names(map(str, counts), conjunction="or")
        sentences.append(
            f"For a fixed test set, each method was fitted {times} times with different seeds, "
            "and its scores were averaged."
        )
    return sentences


def _counts(dataset: DatasetRecord) -> list[int]:
    return [dataset.bags, *dataset.tested]


def _describe_many(datasets: list[DatasetRecord], sizes: list[int]) -> list[str]:
    span = f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 1 else f"{sizes[0]}"
    names = listed([dataset.name for dataset in datasets])
    sentences = [
        f"We used {pluralise(len(datasets), 'data set')} of {span} bags of instances: {names}."
    ]
    if changed := [dataset.name for dataset in datasets if dataset.where or dataset.excluded]:
        sentences.append(
            f"Bags were selected or excluded in {listed(changed)}, as run.json records."
        )
    return sentences


def _describe_one(dataset: DatasetRecord, results: RunResults) -> list[str]:
    """Describe a data set's bags, its outcome, what was excluded, and any test set."""
    tested = _describe_tested(dataset, results)
    if results.run.model:
        sentences = [f"The test set was {_test_source(dataset)}: {tested}."]
    elif dataset.held_out:
        sentences = [
            f"The data set {dataset.name} had {pluralise(dataset.bags, 'bag')} of instances."
        ]
        sentences += _describe_split(dataset, tested, results)
    else:
        sentences = [f"The data set {dataset.name} had {tested or pluralise(dataset.bags, 'bag')}."]
    sentences += _describe_outcome(dataset) + _describe_event_codes(dataset.event_codes)
    if dataset.where:
        bags = "The training bags" if dataset.has_test_file else "The bags"
        sentences.append(f"{bags} were selected by the condition {dataset.where}.")
    if dataset.excluded:
        sentences.append(f"These numbers are {_describe_exclusion(dataset.excluded)}.")
    if results.run.model:
        sentences += _describe_training(results.run.model, dataset, results)
    return sentences


def _describe_exclusion(excluded: dict[str, int]) -> str:
    counted = [f"{reason}: {count}" for reason, count in excluded.items()]
    reasons = "; ".join(counted if len(excluded) > 1 else excluded)
    return f"after the exclusion of {pluralise(sum(excluded.values()), 'bag')} ({reasons})"


def _describe_training(model: ModelRecord, test: DatasetRecord, results: RunResults) -> list[str]:
    """Say what a saved model had been trained on, as far as it knows."""
    sentences = []
    if trained := _describe_trained(test, results):
        exclusion = f", {_describe_exclusion(model.excluded)}" if model.excluded else ""
        sentences.append(f"The model had been trained on {trained}{exclusion}.")
    if model.where:
        sentences.append(f"Its training bags were selected by the condition {model.where}.")
    if model.columns and model.columns != test.columns:
        columns = listed([f"'{name}'" for name in model.columns.values()])
        sentences.append(f"Its outcome in training was given by {columns}.")
    if not model.has_record:
        sentences.append("The test bags were not checked for overlap with the training bags.")
    return sentences


def _describe_split(dataset: DatasetRecord, tested: str, results: RunResults) -> list[str]:
    """Say which bags were the fixed test set, given the words for them, and which the others."""
    source = _test_source(dataset)
    if not tested:
        return [f"The test set was {source}."]
    trained = _describe_trained(dataset, results)
    trained = trained or pluralise(dataset.bags - sum(dataset.tested), "bag")
    return [
        f"The test set was {source}: {tested}.",
        f"The models were trained on the other {trained}.",
    ]


def _test_source(dataset: DatasetRecord) -> str:
    if dataset.protocol.endswith(HELD_OUT):
        return f"the bags with {dataset.protocol.removesuffix(HELD_OUT)}"
    return f"'{dataset.test_name}'" if dataset.test_name else "a separate file"


def _describe_tested(dataset: DatasetRecord, results: RunResults) -> str:
    """Return words such as "92 bags (45 of class 'no' and 47 of class 'yes') in 40 groups"."""
    text = _describe_counts(dataset.tested, "bag", dataset, results)
    if not (text and dataset.groups):
        return text
    groups = _describe_counts(dataset.tested_groups, "group", dataset, results)
    return f"{text} in {groups or pluralise(dataset.groups, 'group')}"


def _describe_trained(dataset: DatasetRecord, results: RunResults) -> str:
    text, n_groups = (
        _describe_counts(dataset.trained, "bag", dataset, results),
        dataset.trained_groups,
    )
    return f"{text} in {pluralise(n_groups, 'group')}" if text and n_groups else text


def _describe_counts(
    counts: list[int], noun: str, dataset: DatasetRecord, results: RunResults
) -> str:
    if not counts:
        return ""
    text = pluralise(sum(counts), noun)
    if results.task is SURVIVAL:
        return f"{text} ({sum(counts[1:])} with the event and {counts[0]} censored)"
    padded = zip(dataset.classes, counts + [0] * len(dataset.classes), strict=False)
    by_class = [f"{count} of class '{name}'" for name, count in padded]
    return f"{text} ({listed(by_class)})" if by_class else text


def _describe_outcome(dataset: DatasetRecord) -> list[str]:
    columns, clauses = dataset.columns, []
    if "time" in columns and "event" in columns:
        clauses.append(
            f"the outcome was the time '{columns['time']}' to the event in '{columns['event']}'"
        )
    elif column := columns.get("label") or columns.get("target"):
        clauses.append(f"the outcome was '{column}'")
    if dataset.positive:
        clauses.append(f"the positive class was '{dataset.positive}'")
    text = ", and ".join(clauses)
    return [f"{text[0].upper()}{text[1:]}."] if text else []


def _describe_event_codes(codes: dict[str, bool]) -> list[str]:
    """Say which values were events and which were censored, as a competing event may be either."""
    events = [f"'{value}'" for value, is_event in codes.items() if is_event]
    censored = [f"'{value}'" for value, is_event in codes.items() if not is_event]
    if not (events and censored):
        return []
    return [f"We counted {listed(events)} as the event, and {listed(censored)} as censored."]


def _describe_design(dataset: DatasetRecord, is_brief: bool) -> str:
    """Return the end of the sentence "Performance was estimated ...", or "" if it is not needed."""
    protocol = dataset.protocol
    if dataset.held_out:
        return "on a fixed test set" if is_brief else ""
    if given := _GIVEN_FOLDS.fullmatch(protocol):
        return f"by cross-validation over the {given[1]} folds that the data defines"
    if protocol.startswith("leave-one-out"):
        return f"by leaving out each {'group' if protocol.endswith('group') else 'bag'} in turn"
    if not (drawn := _DRAWN_FOLDS.fullmatch(protocol)):
        return f"by {protocol}" if protocol else ""
    n_repeats, n_folds, scheme, by_group = drawn.groups()
    repeats = "" if n_repeats == "1" else f"{n_repeats} repeats of "
    groups = ", with all the bags of a group in one fold" if by_group else ""
    return f"by {repeats}{n_folds}-fold cross-validation ({scheme}){groups}"
