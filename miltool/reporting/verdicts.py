"""Puts the results of significance tests into sentences, for `rank` and the HTML report.

The input is a `RankTests`: Friedman's, Nemenyi's and Wilcoxon's tests of methods over data sets.
`baseline_blocks` adds a table of wins, ties and losses against one method on each data set.

The `RankTests` has the `table` of scores, and the methods' `average_ranks` with the best first. Its
`merged_datasets` are the groups of data sets that share their bags, and so count as one.
`significant` says whether the methods differ at the level `alpha`, and `better_than` lists the
methods that each one significantly beats. `too_few_datasets` and `too_few_for_pairwise` say that no
scores could make the overall test, or a test of a pair, significant. The table's `results` are
those of its run, or None for a CSV file, and its `published_rows` quote a paper's scores.

A `Block` is a part of a report, such as a table (`Grid`). `flag` spells an option for a message.
"""

import math
from collections import Counter

from miltool.analysis.differences import PairedTest, compare_methods, describe_tests
from miltool.analysis.significance import MAX_PAIRWISE_METHODS, RankTests
from miltool.analysis.table import NOT_AVAILABLE, ScoreTable
from miltool.core.errors import IN_SHELL, flag
from miltool.core.wording import MAX_NAMES, join_names  # MAX_NAMES limits a sentence's lists
from miltool.reporting.blocks import Block, Grid, Notes, Paragraph
from miltool.reporting.tables import MAX_DETAILED_METHODS, describe_p, format_number, table_label
from miltool.reporting.uncertainty import near_chance_notes

_FEW_DATASETS = 10


def verdict(tests: RankTests) -> str:
    """Return a few sentences on what can be concluded across the data sets."""
    if tests.table.has_only_curves:
        return "The data sets are points of a curve, so they are not ranked."
    if tests.n_methods < 2:
        return "Fewer than two methods are ranked, so there is nothing to test."
    groups = map(join_names, tests.merged_datasets)
    sentences = [f"{names} are on the same bags, and count as one." for names in groups]
    return " ".join([*sentences, _conclusion(tests)])


def _conclusion(tests: RankTests) -> str:
    """Say which method ranks best, and whether any differences are significant."""
    if tests.n_datasets == 1:
        return "One data set is too few to conclude anything from the ranks."
    ranks = tests.average_ranks
    best = list(ranks.index[ranks == ranks.iloc[0]])
    verb = "has" if len(best) == 1 else "share"
    opening = f"{join_names(best)} {verb} the best average rank ({format_number(ranks.iloc[0])})"
    level = f"at the {tests.alpha:g} level"
    if tests.too_few_datasets:
        return (
            f"{opening}, but {tests.n_datasets} data sets are too few to test the ranks: even "
            f"the same order on all of them would not be significant {level}."
        )
    if not tests.significant:
        return (
            f"{opening}, but the differences over these {tests.n_datasets} data sets are not "
            f"significant {level}: they may be chance."
        )
    text = f"{opening}. The methods differ significantly {level}"
    if not tests.better_than:
        return f"{text}, but Nemenyi's test cannot say which."
    test_name = "Wilcoxon" if tests.n_methods == 2 else "Nemenyi"
    return f"{text}. By {test_name}'s test, {_describe_wins(tests.better_than)}."


def significance_blocks(tests: RankTests) -> list[Block]:
    """Return the verdict, followed by the statistics of each test as notes."""
    if not tests.is_testable:  # there are fewer than two methods or data sets
        return [Paragraph(verdict(tests))]
    notes = _describe_omnibus(tests) if tests.n_methods > 2 else []
    notes.append(_describe_wilcoxon(tests))
    if tests.n_datasets <= _FEW_DATASETS and not tests.significant and not tests.too_few_datasets:
        notes.append("With so few data sets the tests are weak, and may miss a real difference.")
    return [Paragraph(verdict(tests)), Notes(notes)]


def choose_baseline(tests: RankTests) -> str | None:
    """Return the method that the others get paired tests against, if any.

    It is the one that the user asked for, or else the run's model of the covariates alone. Failing
    those, a small run uses its first method, as WEKA does. Beyond `MAX_DETAILED_METHODS`, reports
    show paired tests only on request.
    """
    if tests.baseline is not None or tests.table.results is None:
        return tests.baseline
    run = tests.table.results.run
    n_datasets = len(tests.table.without_curves.datasets)
    is_small = 1 < len(run.methods) <= MAX_DETAILED_METHODS and 0 < n_datasets <= _FEW_DATASETS
    return run.baseline or (run.methods[0].label if is_small else None)


def baseline_blocks(tests: RankTests) -> list[Block]:
    """Return each method's lead over the baseline on each data set, with wins, ties and losses."""
    table, baseline = tests.table.tested_part, choose_baseline(tests)
    if baseline is None:
        return []
    if baseline not in table.values.index:
        return [Paragraph(f"{table.name} has no method {baseline} to compare against.")]
    paired = compare_methods(table, baseline, tests.alpha)
    if not paired:
        reason = "no data set has its and another method's scores by fold, or their predictions"
        if table.results is None or baseline in table.published_rows:
            reason = "its scores on each fold are not known"
        return [Paragraph(f"No t-test against {baseline}: {reason}.")] if tests.baseline else []

    by_method: dict[str, dict[str, PairedTest]] = {}
    for test in paired:
        by_method.setdefault(test.method, {})[test.dataset] = test
    datasets, rows = list(table.values.columns), []
    for method, by_dataset in by_method.items():
        counts = Counter(test.outcome for test in by_dataset.values())
        cells = [_format_lead(by_dataset.get(name), table) for name in datasets]
        rows.append([method, *cells, f"{counts['win']}/{counts['tie']}/{counts['loss']}"])
    holm = f", with Holm's correction for the table's {len(paired)} tests" if paired[1:] else ""
    notes = [
        f"A lead is a win or a loss only if it is significant at the {tests.alpha:g} level{holm}."
    ]
    notes += near_chance_notes(table)
    if table.lower_is_better:
        notes.append(f"A lead above 0 means a lower {table.metric_title} than that of {baseline}.")
    if len(paired) < len(rows) * len(datasets):
        within = ", or no pairs within subgroups" if table.within_subgroups else ""
        notes.append(
            f"n/a: no scores by fold, and no predictions to test (failed or missing){within}."
        )
    title = f"{table.name}: lead over {baseline} in {table.metric_title}"
    title += f", by {describe_tests(paired, table)}"
    header, label = ["method", *datasets, "win/tie/loss"], table_label(table, "leads")
    return [Grid(title, header, rows, label=label, has_dataset_columns=True), Notes(notes)]


def _describe_omnibus(tests: RankTests) -> list[str]:
    """Return a note each for the tests of Friedman, of Iman and Davenport, and of Nemenyi."""
    chi2, f = tests.friedman, tests.iman_davenport
    statistic = f"χ² = {chi2.statistic:.2f}, df = {chi2.df[0]}"
    notes = [f"Friedman, corrected for ties: {statistic}, {describe_p(chi2.p)}."]
    if math.isinf(f.statistic):
        notes.append("Iman–Davenport: F is undefined, as all data sets give the same order.")
    else:
        statistic = f"F = {f.statistic:.2f}, df = {f.df[0]} and {f.df[1]}"
        notes.append(f"Iman–Davenport: {statistic}, {describe_p(f.p)}.")
        if not tests.too_few_datasets and (f.p <= tests.alpha) != tests.significant:
            notes[-1] += " The two disagree; the verdict follows Friedman's test."
    notes.append(f"Nemenyi: the critical difference is {tests.critical_difference:.2f} ranks.")
    if not tests.significant:
        notes[-1] += " It applies only if Friedman's test is significant."
    return notes


def _describe_wilcoxon(tests: RankTests) -> str:
    """Return the note on Wilcoxon's signed-rank tests of pairs of methods."""
    pairs = tests.pairwise
    if tests.n_methods == 2:
        return f"Wilcoxon's signed-rank test, as there are two methods: {describe_p(pairs[0].p)}."
    if not pairs:
        hint = f"name a {flag('baseline')}"
        return f"Wilcoxon–Holm: with over {MAX_PAIRWISE_METHODS} methods, {hint}."
    name = f"Wilcoxon–Holm on all {len(pairs)} pairs"
    if tests.baseline in tests.average_ranks.index:
        name = f"Wilcoxon–Holm against {tests.baseline}"
    if tests.too_few_for_pairwise:
        return f"{name}: {tests.n_datasets} data sets are too few for any pair to be significant."
    better_than: dict[str, list[str]] = {}
    for pair in pairs:
        if pair.holm_p <= tests.alpha:  # the p-value with Holm's correction
            better_than.setdefault(pair.better, []).append(pair.worse)
    if not better_than:
        return f"{name}: no pair differs (at best, {describe_p(min(p.holm_p for p in pairs))})."
    return f"{name}, which also weighs the size of each lead: {_describe_wins(better_than)}."


def _describe_wins(better_than: dict[str, list[str]]) -> str:
    """Return clauses such as "a and b are better than c", given the methods that each beats.

    Methods that beat the same set of methods share a clause. A long list is cut short, with a hint
    at the full output: an option on the command line (`IN_SHELL`), or a method in Python.
    """
    winners_over: dict[tuple[str, ...], list[str]] = {}
    for name, losers in better_than.items():
        winners_over.setdefault(tuple(losers), []).append(name)
    clauses, longest_list = [], 0
    for beaten, winners in winners_over.items():
        verb = "is" if len(winners) == 1 else "are"
        clauses.append(f"{join_names(winners)} {verb} better than {join_names(list(beaten))}")
        longest_list = max(longest_list, len(winners), len(beaten))
    text = "; ".join(clauses[:MAX_NAMES])
    if len(clauses) > MAX_NAMES or longest_list > MAX_NAMES + 1:
        full_output = flag("format", "json") if IN_SHELL.get() else "`tests()`"
        text += f" ({full_output} lists all {sum(map(len, better_than.values()))} pairs)"
    return text


def _format_lead(test: PairedTest | None, table: ScoreTable) -> str:
    """Return the difference, signed so that above 0 is better, and any "win" or "loss"."""
    if test is None:
        return NOT_AVAILABLE
    lead = -test.difference if table.lower_is_better else test.difference
    text = format_number(lead, table.decimals, sign="+")
    return text if test.outcome == "tie" else f"{text} {test.outcome}"
