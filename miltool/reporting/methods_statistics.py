"""The sentences of a Methods section that say how a run's metrics, intervals and tests were made.

Each sentence is there only if the run's report has what it describes. A `ScoreTable` has one
metric's scores by method and data set; its `fold_scores` are those of the cells that have a score
for each fold. A *pooled* metric is computed once from all the folds of a repeat.
"""

from miltool.analysis.fold_statistics import widens_best_interval
from miltool.analysis.risk_groups import counts_patients_once, is_cut_in_training
from miltool.analysis.significance import RankTests
from miltool.analysis.table import ScoreTable, scored_metrics
from miltool.core.metrics import METRICS
from miltool.core.tasks import SURVIVAL
from miltool.core.wording import format_time
from miltool.experiments.results import RunResults
from miltool.models.subgroups import WITHIN_LEVEL
from miltool.reporting.methods_data import listed
from miltool.reporting.tables import MAX_DETAILED_METHODS
from miltool.reporting.verdicts import choose_baseline


def statistics_sentences(results: RunResults) -> list[str]:
    """Describe the metrics, intervals and tests, and any risk groups, curves and ratios."""
    if results.scores.empty:
        return []
    table = ScoreTable.from_results(results)
    return [
        *_metric_sentences(results),
        *_interval_sentences(results, table),
        *_test_sentences(results, table),
        *_risk_group_sentences(results),
        *_survival_time_sentences(results),
        *_ratio_sentences(results),
    ]


def _metric_sentences(results: RunResults) -> list[str]:
    run, titles = results.run, {"c_index": "Harrell's C-index"}
    metrics = [name for name in run.metrics if results.scores[name].notna().any()]
    if not (names := [titles.get(name, METRICS[name].title) for name in metrics]):
        return []
    sentences = [f"We report {listed(names)}."]
    if folded := [data for data in run.datasets if not (data.held_out or data.missing)]:
        pooled = [n for n, m in zip(names, metrics, strict=True) if m in run.pooled_metrics]
        together = "computed from the predictions of all folds of a repeat together"
        if len(pooled) == len(names) or all(data.pooled for data in folded):
            sentences.append(f"Each metric was {together}.")
        else:
            pooled += [f"those on {data.name}" for data in folded if data.pooled]
            but = f", except for {listed(pooled)}, {together}" if pooled else ""
            sentences.append(f"In cross-validation a metric is the mean over the test folds{but}.")
    if "calibration_slope" in (scored_metrics(results) if run.model else metrics):
        sentences.append(
            "The calibration slope is that of a logistic regression of the outcome on the "
            "predicted log odds, and the intercept that of one whose slope is fixed at 1."
        )
    if any(METRICS[name].is_duration for name in metrics):
        sentences.append(
            "Times are by the clock, for one fit on one thread or for predicting its test bags, "
            "and leave out the time of importing and compiling."
        )
    levels = (row[:2] for cell in run.cells for row in cell.subgroups)
    if columns := list(dict.fromkeys(name for name, level in levels if level != WITHIN_LEVEL)):
        sentences.append(
            f"Subgroups by {listed(columns)} were also scored, with bootstrap intervals."
        )
    return sentences


def _interval_sentences(results: RunResults, table: ScoreTable) -> list[str]:
    run, sentences = results.run, []
    if table.fold_scores or any(cell.without_fold for cell in run.cells):
        is_pooled = any(name in cell.without_fold for cell in run.cells for name in run.metrics)
        jackknife = ", by the jackknife for a metric of all folds together" if is_pooled else ""
        sentences.append(
            "The 95% confidence intervals over folds are t-intervals with Nadeau and Bengio's "
            f"(2003) correction for the overlap of training sets{jackknife}."
        )
    if resampled := [table.datasets[cell.dataset] for cell in run.cells if cell.intervals]:
        units = listed(sorted({"whole groups" if data.groups else "bags" for data in resampled}))
        which = "Other 95%" if sentences else "The 95%"
        sentences.append(f"{which} confidence intervals are by percentile bootstrap of {units}.")
    if sentences:
        selection = ", and for the best method to allow for its selection"
        best = selection if widens_best_interval(table) else ""
        sentences.append(
            "They were widened where few bags or a nearly perfect score would leave them too "
            f"narrow{best}."
        )
    if any(scores.redundant_repeats > 1 for scores in table.fold_scores.values()):
        sentences.append(
            "Where a method was not clearly better than chance, its intervals and tests counted "
            "the repeats of the cross-validation as one."
        )
    return sentences


def _test_sentences(results: RunResults, table: ScoreTable) -> list[str]:
    run, ranks, sentences = results.run, RankTests(table), []
    alone = [method.label for method in run.methods if method.instances_of]  # which are not tested
    scores = results.scores[~results.scores["method"].isin(alone)]
    scored = scores.groupby("dataset")["method"].unique()
    baseline = choose_baseline(ranks)
    paired = [name for name, methods in scored.items() if baseline in methods and len(methods) > 1]
    by_fold, tests = {name for _, name in table.fold_scores}, []
    if by_fold.intersection(paired):
        tests.append("the corrected resampled t-test")
    if set(paired) - by_fold and results.predictions is not None:
        resampling = "bootstrap" if METRICS[str(table.metric)].is_own else "jackknife"
        tests.append(f"a paired {resampling} t-test")
    if tests:
        n_tests = sum(len(scored[name]) - 1 for name in paired)
        holm = ", with Holm's correction" if n_tests > 1 else ""
        others = [f"'{label}'" for label in scores["method"].unique() if label != baseline]
        which = f"The method {others[0]}" if len(others) == 1 else "Each other method"
        sentences.append(
            f"{which} was compared with '{baseline}' by {' or '.join(tests)} (two-sided, at "
            f"the 0.05 level){holm}."
        )
    columns = list(dict.fromkeys(name for data in run.datasets for name in data.confounders))
    if (within := table.within_subgroups) and within.values.notna().any(axis=None):
        use = ", and the paired tests go by that comparison" if tests else ""
        sentences.append(
            f"Since {listed(columns)} predicted the outcome, bags were also compared only with "
            f"those of their own subgroup{use}."
        )
    if ranks.is_testable:
        test = "Friedman's test of their ranks, followed if significant by Nemenyi's test"
        test = "Wilcoxon's signed-rank test" if ranks.n_methods == 2 else test
        merged = ", with data sets on the same bags counted as one" if ranks.merged_datasets else ""
        sentences.append(f"Across data sets the methods were compared by {test}{merged}.")
    return sentences


def _risk_group_sentences(results: RunResults) -> list[str]:
    if results.task is not SURVIVAL or len(results.run.methods) > MAX_DETAILED_METHODS:
        return []
    if (predictions := results.predictions) is None:
        return []
    datasets = {dataset.name: dataset for dataset in results.run.datasets}
    cells = [
        (datasets[name], rows) for (name, _), rows in predictions.groupby(["dataset", "method"])
    ]
    is_fixed = any(is_cut_in_training(rows) for _, rows in cells)
    if not (is_fixed or predictions.duplicated(["dataset", "method", "repeat", "fold"]).any()):
        return []
    cuts = ["the median risk of the model's training bags"] if is_fixed else []
    if not all(is_cut_in_training(rows) for _, rows in cells):
        cuts.append("the median risk of their own test fold or test set")
    bags = (
        "The test bags of the first repeat" if predictions["repeat"].max() > 1 else "The test bags"
    )
    sentences = [
        f"{bags} were split into low and high risk at {' or, failing that, at '.join(cuts)}, and "
        "both groups' survival was estimated by Kaplan and Meier's method, with log-log 95% bands."
    ]
    if any(counts_patients_once(rows, data) for data, rows in cells):
        rule = (
            "the majority of its bags, and as high risk in a tie" if is_fixed else "its mean risk"
        )
        sentences.append(f"A group of bags with one outcome counted once there, by {rule}.")
    if n_tests := sum(data.held_out for data, _ in cells):
        holm = " (with Holm's correction)" if n_tests > 1 else ""
        is_confounded = any(data.held_out and data.confounders for data, _ in cells)
        within = ", the first stratified by those subgroups and the second adjusted for them"
        sentences.append(
            f"On the test set the risk groups were compared by the log-rank test{holm} and by "
            f"Cox's hazard ratio{within if is_confounded else ''}."
        )
    return sentences


def _survival_time_sentences(results: RunResults) -> list[str]:
    if not results.times:
        return []
    times = listed([format_time(time) for time in results.times])
    columns = {
        data.columns.get("time", "time") for data in results.run.datasets if not data.missing
    }
    name = columns.pop() if len(columns) == 1 else "time"
    return [
        f"Survival at {name} = {times} was predicted from Breslow's baseline hazard (with Efron's "
        "handling of ties), which was fitted to held-out risks of the training bags.",
        "The cumulative/dynamic AUC (Uno et al. 2007) and the Brier score (Graf et al. 1999) at a "
        "time were weighted by the inverse probability of being uncensored, as estimated from the "
        "test bags.",
    ]


def _ratio_sentences(results: RunResults) -> list[str]:
    ratios = results.ratios
    if not ratios["ratio"].notna().any():
        return []
    kind, model = "Odds", "logistic regression"
    if results.task is SURVIVAL:
        kind, model = "Hazard", "Cox regression (with Efron's handling of ties)"
    datasets = [data for data in results.run.datasets if data.name in set(ratios["dataset"])]
    terms = list(
        dict.fromkeys(n for data in datasets for n in (*data.covariates, *data.confounders))
    )
    adjusted = f", and on {listed(terms)}" if terms else ""
    is_clustered = any(data.groups and data.groups < sum(data.tested) for data in datasets)
    robust = ", with variances that allow for the groups" if is_clustered else ""
    return [
        f"{kind} ratios come from an unpenalised {model} of the test bags' outcomes on the "
        f"method's score of the instances (per standard deviation){adjusted}.",
        f"Their intervals and p-values are Wald's{robust}.",
        *(note for note in results.run.cells[0].ratio_notes if "left out" in note),
    ]
