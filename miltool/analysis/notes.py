"""The notes under a run's table: sentences that a reader needs to interpret its scores.

They tell of missing data, failed methods, scores below a trivial baseline, and biased metrics.
`ScoreTable.from_results` collects them. A *pooled* metric is computed once from all the test folds
of a repeat, and not as the mean of the folds' values. `Metric.is_pooled` says that a metric should
always be pooled, and `run.pooled_metrics` lists those that a run did pool.

`RunResults` has the `scores` by fold, and the record `run`. In that record:

- A data set is `held_out` if its only split is a fixed test set. It is `pooled` if some fold could
  not be scored alone, as in leave-one-out, so that all its metrics are pooled.
- A data set is `missing` if its data could not be found.
- `ranks_within_folds` says that pooled metrics such as the AUC compare bags only within a fold.
- A *cell* is one method on one data set. Its `constant_folds` counts the folds in which all bags
  got one score. Its `choices` map each choice of a fit to the splits that made it, as in "1.1 2.5".
"""

import math
from collections.abc import Iterator
from itertools import product

from miltool.analysis.chance import average_precision_bias
from miltool.core.errors import flag
from miltool.core.known_covariates import COVARIATES_UNUSED
from miltool.core.metrics import METRICS, WITHIN
from miltool.core.wording import join_names, pluralise
from miltool.experiments.records import RUN_FILE, CellRecord, Run
from miltool.experiments.results import RunResults
from miltool.models.baselines import BELOW_BASELINE, below_baseline_note, scores_below_baseline

ValuesByDataset = dict[str, dict[str, float]]  # by a data set's name, then by a method's label
_MAX_BIAS = 0.05  # of average precision; any more gets a note
_MAX_DUMMY_GAP = 5  # points of accuracy
_WEAK_METHOD = (
    f"'{BELOW_BASELINE}' usually means that a method learnt little or nothing, and was unlucky. "
    "Report such a result, but do not predict with that method."
)
_WEAK_COVARIATES = (
    "The covariates alone predict so badly that beating them shows little. Check that your "
    "method's own interval excludes the score of a guess."
)
_DURATION_NOTE = (
    "Each time is the wall-clock time of one fit, or of predicting one test set. It is measured on "
    "one thread, and leaves out importing and compiling."
)


def table_notes(results: RunResults, metric: str, means: dict[str, ValuesByDataset]) -> list[str]:
    """Return the notes for the table of one metric.

    `means` maps a metric's name to its mean scores. It must have this `metric`, and each metric in
    a data set's `no_model`, which holds the scores of a trivial prediction.
    """
    run = results.run
    is_duration = METRICS[metric].is_duration  # to which nothing on the predictions matters
    of_data = (note for data in run.datasets for note in data.notes if not is_duration)
    notes = [*run.notes, *dict.fromkeys(of_data)]
    if missing := [dataset.name for dataset in run.datasets if dataset.missing]:
        names = join_names(missing)
        notes.append(f"Left out, as the data is missing: {names}. {RUN_FILE} says how to get it.")
    if is_duration:
        return [*notes, _DURATION_NOTE, *_failure_notes(run)]
    notes += _below_baseline_notes(run, means)
    notes += [*_confounder_notes(results), *_biased_metric_notes(run, metric)]
    notes += [*_undefined_notes(results, metric, means[metric]), *_dummy_notes(run, means)]
    if METRICS[metric].is_rank_based and run.ranks_within_folds:
        notes += _small_fold_notes(results, metric, means[metric])
    return [*notes, *_covariate_notes(results), *_failure_notes(run)]


def _below_baseline_notes(run: Run, means: dict[str, ValuesByDataset]) -> list[str]:
    """Return the notes on scores below a trivial prediction's, and then what to do about them.

    A low accuracy gets no advice, as a good method has one if its threshold favours a rare class.
    """
    learners = [method.label for method in run.methods if not method.poor_score]
    notes, advice = [], []
    for dataset in run.datasets:
        for name, baseline in dataset.no_model.items():
            scores = {label: means[name][dataset.name][label] for label in learners}
            if worse := scores_below_baseline(name, scores, baseline):
                note = below_baseline_note(name, worse, baseline)
                notes.append(f"{dataset.name}: {note}" if len(run.datasets) > 1 else note)
            if name != "accuracy":
                advice += [_WEAK_COVARIATES if m == run.baseline else _WEAK_METHOD for m in worse]
    return [*notes, *dict.fromkeys(advice)]


def _undefined_notes(results: RunResults, metric: str, means: ValuesByDataset) -> Iterator[str]:
    """Yield a note for each data set on which the user's function left a cell without a score."""
    scores = results.scores
    for data in results.run.datasets if METRICS[metric].is_own else ():
        rows = scores[scores["dataset"] == data.name]
        if not data.pooled and any(
            math.isnan(means[data.name][m]) for m in rows["method"].unique()
        ):
            bags = pluralise(rows["n_test"].min(), "bag")
            yield f"{data.name}: {metric} is n/a where it gave no number for {bags}."


def _dummy_notes(run: Run, means: dict[str, ValuesByDataset]) -> Iterator[str]:
    """Yield a note for each data set on which folds push `dummy` well under the majority class."""
    for data, method in product(run.datasets, run.methods):
        if method.poor_score and "accuracy" in data.no_model and not data.held_out:
            accuracy, majority = (
                means["accuracy"][data.name][method.label],
                data.no_model["accuracy"],
            )
            if accuracy < majority - _MAX_DUMMY_GAP:
                yield (
                    f"{data.name}: '{method.label}' has an accuracy of {accuracy:.2f}, against "
                    f"{majority:.2f} for the majority class, since what a test fold has more of, "
                    "its training bags have less of."
                )


def _confounder_notes(results: RunResults) -> Iterator[str]:
    """Yield a note for each data set on which a column, such as the site, predicts the outcome."""
    title = METRICS[results.task.ranking_metric + WITHIN].title
    for data in (data for data in results.run.datasets if data.confounders):
        prefix = "" if results.has_single_dataset else f"{data.name}: "
        names = join_names([f"'{name}'" for name in data.confounders])
        verb, it = ("predict", "them") if data.confounders[1:] else ("predicts", "it")
        yield (
            f"{prefix}{names} {verb} the outcome, so a method can score well merely by "
            f"recognising {it}. The {title} compares only bags with the same {names}, and the "
            "paired tests use that metric."
        )


def _biased_metric_notes(run: Run, metric: str) -> Iterator[str]:
    """Yield a note if the run averaged a metric that needs pooling, or ranked across folds."""
    title, is_pooled = METRICS[metric].title, metric in run.pooled_metrics
    with_folds = [data for data in run.datasets if not (data.held_out or data.missing)]
    if METRICS[metric].is_pooled and not is_pooled and not all(data.pooled for data in with_folds):
        yield (
            f"This run took {title} as the mean over the folds, which small folds bias "
            "downwards. Run the experiment again to have it pooled."
        )
    pooled = [data.name for data in with_folds if data.pooled or is_pooled]
    if pooled and METRICS[metric].is_rank_based and not run.ranks_within_folds:
        yield (
            f"On {join_names(pooled)} this run took {title} over the scores of different folds' "
            "models, which biases it downwards. Run the experiment again to have it within the "
            "folds."
        )


def _small_fold_notes(results: RunResults, metric: str, means: ValuesByDataset) -> Iterator[str]:
    """Yield notes on what small test folds do to a metric that ranks bags, such as the AUC."""
    scored, title = set(results.scores["dataset"]), METRICS[metric].title
    datasets = [data for data in results.run.datasets if data.name in scored and not data.held_out]
    pooled = [data.name for data in datasets if data.pooled]
    if undefined := [name for name in pooled if all(map(math.isnan, means[name].values()))]:
        yield (
            f"{title[0].upper()}{title[1:]} is n/a on {join_names(undefined)}: no test fold has "
            "two bags to set against each other, and the scores of different folds' models do not "
            f"compare. Use larger folds, as with {flag('folds', 5)} and no fold column or "
            "leave-one-out."
        )
    if defined := [name for name in pooled if name not in undefined]:
        yield (
            f"On {join_names(defined)} some test folds cannot be scored alone. A metric of ranks "
            "then sets each bag against its own fold, and passes over a fold that has none to "
            "compare."
        )
    if metric != "average_precision":
        return
    for data in datasets:
        if not data.pooled and (bias := average_precision_bias(results, data)) > _MAX_BIAS:
            yield (
                f"{data.name}: on folds this small, guessing has an average precision "
                f"{100 * bias:.0f} points above the share of positive bags."
            )


def _covariate_notes(results: RunResults) -> Iterator[str]:
    """Yield notes on the folds in which the covariates were of no use.

    Constant scores are reported only for `run.baseline`, the model of the covariates alone,
    because the other methods are tested against it.
    """
    run, unused = results.run, []
    for cell in run.cells:
        name = f"'{cell.method}' on {cell.dataset}" if len(run.datasets) > 1 else f"'{cell.method}'"
        if cell.method == run.baseline and cell.constant_folds:
            where = _describe_folds(results, cell, cell.constant_folds)
            finding = f"The covariates alone had no predictive value{where}"
            yield f"{finding}, so the row {name} gave all bags the same score."
        if folds := cell.choices.get(COVARIATES_UNUSED):  # the text of that choice
            unused.append(name + _describe_folds(results, cell, len(folds.split())))
    if unused:
        yield (
            f"The covariates did not help, and were left out, for {join_names(unused)}. Those "
            "models predict from the instances alone."
        )


def _describe_folds(results: RunResults, cell: CellRecord, count: int) -> str:
    """Return a phrase such as " in 3 of 10 folds", or "" if there is only one split."""
    scores = results.scores
    rows = scores[(scores["dataset"] == cell.dataset) & (scores["fold"] > 0)]
    total = len(rows.drop_duplicates(["repeat", "fold"]))
    if not total:  # the data set is scored by repeat, in rows whose fold is 0
        return f" in {pluralise(count, 'fold')}"
    return f" in {count} of {total} folds" if total > 1 else ""


def _failure_notes(run: Run) -> Iterator[str]:
    """Yield a note for each distinct error, with the methods and data sets that it stopped."""
    failures: dict[str, dict[str, list[str]]] = {}
    for cell in run.failed_cells:
        failures.setdefault(str(cell.failure), {}).setdefault(cell.method, []).append(cell.dataset)
    for message, datasets_by_method in failures.items():
        methods: dict[str, list[str]] = {}  # by the data sets that they failed on
        for method, datasets in datasets_by_method.items():
            methods.setdefault(join_names(datasets), []).append(method)
        clauses = [f"{join_names(labels)} failed on {names}" for names, labels in methods.items()]
        yield f"{'; '.join(clauses)}: {message}"
