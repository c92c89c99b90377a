"""The significance tests in plain sentences."""

import math
from collections import Counter

from miltool.analysis.differences import PairedTest, between_methods, tests_used
from miltool.analysis.notes import MOST_NAMED, some
from miltool.analysis.significance import MOST_METHODS_IN_PAIRS, RankTests
from miltool.analysis.table import ABSENT, ScoreTable
from miltool.core.errors import IN_SHELL, flag
from miltool.reporting.blocks import Block, Grid, Notes, Paragraph
from miltool.reporting.tables import LONG_TABLE, figure, p_phrase

_FEW_DATASETS = 10


def verdict(tests: RankTests) -> str:
    """What can be concluded across the data sets."""
    if tests.methods < 2:
        return "Fewer than two methods are ranked, so there is nothing to test."
    joined = [f"{some(names)} are on the same bags, and count as one." for names in tests.joined]
    return " ".join([*joined, _finding(tests)])


def _finding(tests: RankTests) -> str:
    if tests.datasets == 1:
        return "One data set is too few to conclude anything from the ranks."
    first = list(tests.order.index[tests.order == tests.order.iloc[0]])
    lead = (
        f"{some(first)} {'has' if len(first) == 1 else 'share'} the best average rank "
        f"({figure(tests.order.iloc[0])})"
    )
    level = f"at the {tests.alpha:g} level"
    if tests.too_few:
        return (
            f"{lead}, but {tests.datasets} data sets are too few to conclude anything: even the "
            f"same order on all of them would not be significant {level}."
        )
    if not tests.significant:
        return (
            f"{lead}, but the differences over these {tests.datasets} data sets are not "
            f"significant {level}: they may be chance."
        )
    text = f"{lead}. The methods differ significantly {level}"
    if not tests.beaten:
        return f"{text}, but Nemenyi's test cannot say which."
    test = "Wilcoxon" if tests.methods == 2 else "Nemenyi"
    return f"{text}. By {test}'s test, {_victories(tests.beaten)}."


def significance_blocks(tests: RankTests) -> list[Block]:
    """The verdict, and the figures behind it."""
    if not tests.possible:
        return [Paragraph(verdict(tests))]
    lines = [_wilcoxon(tests)] if tests.methods == 2 else _omnibus(tests)
    if tests.datasets <= _FEW_DATASETS and not tests.significant and not tests.too_few:
        lines.append("With so few data sets the tests are weak, and may miss a real difference.")
    return [Paragraph(verdict(tests)), Notes(lines)]


def fold_baseline(tests: RankTests) -> str | None:
    """The baseline of the t-tests: the one asked for, the covariates alone or, as in WEKA, a small
    run's first method."""
    if tests.baseline is not None or tests.table.results is None:
        return tests.baseline
    run = tests.table.results.run
    small = 1 < len(run.methods) <= LONG_TABLE and len(run.datasets) <= _FEW_DATASETS
    return run.baseline or (run.methods[0].label if small else None)


def baseline_blocks(tests: RankTests) -> list[Block]:
    """Wins, ties and losses by the paired tests."""
    table, baseline = tests.table, fold_baseline(tests)
    if baseline is None:
        return []
    if baseline not in table.values.index:
        return [Paragraph(f"{table.name} has no method {baseline} to compare against.")]
    duels = between_methods(table, baseline, tests.alpha)
    if not duels:
        why = (
            "its scores on each fold are not known"
            if table.results is None or baseline in table.quoted
            else "no data set has its and another method's scores by fold, or their predictions"
        )
        return [Paragraph(f"No t-test against {baseline}: {why}.")] if tests.baseline else []

    by_method: dict[str, dict[str, PairedTest]] = {}
    for duel in duels:
        by_method.setdefault(duel.method, {})[duel.dataset] = duel
    datasets = list(table.values.columns)
    rows = []
    for method, own in by_method.items():
        count = Counter(duel.outcome for duel in own.values())
        cells = [_duel(own[name], table) if name in own else ABSENT for name in datasets]
        rows.append([method, *cells, f"{count['win']}/{count['tie']}/{count['loss']}"])
    notes = [f"A win or a loss is significant at the {tests.alpha:g} level."]
    if len(duels) > 1:
        notes[0] = f"{notes[0][:-1]}, with Holm's correction for the table's {len(duels)} tests."
    if table.lower_is_better:
        notes.append(f"A lead above 0 is a lower {table.quantity} than that of {baseline}.")
    if len(duels) < len(rows) * len(datasets):
        notes.append(
            f"{ABSENT}: no scores by fold, and no predictions to test (failed or missing)."
        )
    title = f"{table.name}: lead over {baseline} in {table.quantity}, by {tests_used(duels, table)}"
    return [Grid(title, ["method", *datasets, "win/tie/loss"], rows), Notes(notes)]


def _omnibus(tests: RankTests) -> list[str]:
    chi, f = tests.friedman, tests.iman_davenport
    lines = [
        f"Friedman, corrected for ties: χ² = {chi.statistic:.2f}, df = {chi.df[0]}, "
        f"{p_phrase(chi.p)}."
    ]
    if math.isinf(f.statistic):
        lines.append("Iman–Davenport: F is undefined, as all data sets give the same order.")
    else:
        lines.append(
            f"Iman–Davenport: F = {f.statistic:.2f}, df = {f.df[0]} and {f.df[1]}, {p_phrase(f.p)}."
        )
        if not tests.too_few and (f.p <= tests.alpha) != tests.significant:
            lines[-1] += " The two disagree; the verdict follows Friedman's test."
    lines.append(f"Nemenyi: the critical difference is {tests.critical_difference:.2f} ranks.")
    if not tests.significant:
        lines[-1] += " It applies only if the methods differ."
    return [*lines, _wilcoxon(tests)]


def _wilcoxon(tests: RankTests) -> str:
    if tests.methods == 2:
        return (
            f"Wilcoxon's signed-rank test, as there are two methods: {p_phrase(tests.pairs[0].p)}."
        )
    if not tests.pairs:
        return (
            f"Wilcoxon–Holm: with over {MOST_METHODS_IN_PAIRS} methods, name a {flag('baseline')}."
        )
    name = f"Wilcoxon–Holm on all {len(tests.pairs)} pairs"
    if tests.baseline in tests.order.index:
        name = f"Wilcoxon–Holm against {tests.baseline}"
    if tests.too_few_for_pairs:
        return f"{name}: {tests.datasets} data sets are too few for any pair to differ."
    beaten: dict[str, list[str]] = {}
    for pair in tests.pairs:
        if pair.holm_p <= tests.alpha:
            beaten.setdefault(pair.better, []).append(pair.worse)
    if not beaten:
        return f"{name}: no pair differs (at best, {p_phrase(min(p.holm_p for p in tests.pairs))})."
    return f"{name}, which also weighs the size of each lead: {_victories(beaten)}."


def _victories(beaten: dict[str, list[str]]) -> str:
    """Methods that beat the same others share a clause."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for name, worse in beaten.items():
        alike.setdefault(tuple(worse), []).append(name)
    clauses = [
        f"{some(names)} {'is' if len(names) == 1 else 'are'} better than {some(list(worse))}"
        for worse, names in alike.items()
    ]
    shortened = len(clauses) > MOST_NAMED or any(
        len(names) > MOST_NAMED + 1 for pair in alike.items() for names in pair
    )
    total = sum(map(len, beaten.values()))
    full = flag("format", "json") if IN_SHELL.get() else "`tests()`"
    rest = f" ({full} lists all {total} pairs)" if shortened else ""
    return "; ".join(clauses[:MOST_NAMED]) + rest


def _duel(duel: PairedTest, table: ScoreTable) -> str:
    lead = figure(
        -duel.difference if table.lower_is_better else duel.difference, table.decimals, sign="+"
    )
    return lead if duel.outcome == "tie" else f"{lead} {duel.outcome}"
