"""What `miltool rank` prints, in each of its formats."""

import json
import math
from dataclasses import asdict, fields
from itertools import groupby
from typing import Any

import pandas as pd

from miltool.analysis.conclusions import Conclusion, judge_conclusions
from miltool.analysis.differences import PairedTest, between_datasets, between_methods
from miltool.analysis.published import compare_with_published
from miltool.analysis.significance import Pair, RankTests, Statistic
from miltool.analysis.summary import is_alone
from miltool.analysis.table import ScoreTable
from miltool.core.errors import flag, warn
from miltool.reporting import breakdowns, study, tables, uncertainty, verdicts
from miltool.reporting.blocks import Block, Grid, Heading, Notes, Paragraph, without_repeats
from miltool.reporting.formats import as_csv, as_markdown, as_text, for_json
from miltool.reporting.latex import as_latex
from miltool.reporting.runs import Gathering, source_of


def render_ranking(tested: list[RankTests], kind: str, gathering: Gathering) -> str:
    if kind == "json":
        record = ranking_record(tested, gathering)
        return (
            json.dumps(record, indent=2, ensure_ascii=False, allow_nan=False, default=for_json)
            + "\n"
        )
    found = [tests.table for tests in tested]
    if kind == "csv":
        if gathering.contrasts(found, tested[0].alpha):
            warn(f"a CSV holds no tests; {flag('format', 'json')} has those of the two runs.")
        return _csv(found)
    blocks, shown = gathering.paired_blocks(found, tested[0].alpha), tested
    if gathering.latest:
        blocks.append(gathering.overview(found))
    if gathering.latest and kind == "text":
        name = gathering.names[gathering.latest]
        blocks.append(Paragraph(f"The latest, {name}, follows. For another, name its folder."))
        shown = [tests for tests in tested if source_of(tests.table) is gathering.latest]
    elif (
        kind == "text"
        and gathering.is_before_and_after
        and any(isinstance(one, Grid) for one in blocks)
    ):
        shown = []
    for _, group in groupby(shown, lambda tests: source_of(tests.table)):
        blocks += _blocks(list(group), kind, headed=len(tested) > 1)
    return {"text": as_text, "md": as_markdown, "latex": as_latex}[kind](blocks)


def ranking_record(tested: list[RankTests], gathering: Gathering) -> dict[str, Any]:
    records = [_record(tests) for tests in tested]
    if gathering.pair:
        found = gathering.contrasts([tests.table for tests in tested], tested[0].alpha)
        return {"tables": records, "differences": pd.DataFrame(found, columns=PairedTest._fields)}
    return records[0] if len(records) == 1 else {"tables": records}


def _blocks(tested: list[RankTests], kind: str, headed: bool) -> list[Block]:
    """The tables of one run or file."""
    first, shown = tested[0].table, [str(tests.table.metric) for tests in tested]
    blocks: list[Block] = []
    if first.results and is_alone(first.results):
        blocks += [Heading(first.name)] if headed else []
        columns = study.metric_tables(first.results, [*first.results.run.metrics, *shown])
        blocks += study.summary_blocks(first.results, columns)
        for tests in tested:
            blocks += study.method_blocks(tests.table, verdicts.fold_baseline(tests), tests.alpha)
            blocks += tables.comparison_blocks(tests.table)
    else:
        blocks += _ranked_blocks(tested, kind, headed)
    if first.results:
        blocks += breakdowns.subgroup_blocks(first.results, is_brief=kind == "text")
        others = [name for name in first.results.run.metrics if name not in shown]
        if others and (kind == "text" or not is_alone(first.results)):
            names = " or ".join([flag("metric", others[0]), *others[1:]])
            blocks.append(Paragraph(f"To rank by another metric, use {names}."))
    return blocks


def _ranked_blocks(tested: list[RankTests], kind: str, headed: bool) -> list[Block]:
    """In a terminal, a note stands only under the first table."""
    blocks: list[Block] = []
    said: set[str] = set()
    for tests in tested:
        table = tests.table
        blocks += [Heading(table.name)] if headed else []
        ranked = tables.score_blocks(table)
        if kind == "text":
            ranked[-1] = Notes([caveat for caveat in table.caveats if caveat not in said])
            said.update(table.caveats)
        elif table.results:
            ranked += uncertainty.paper_blocks(table, tests.alpha)
        blocks += ranked if kind == "latex" else without_repeats(ranked)  # LaTeX's tables float
        blocks += verdicts.significance_blocks(tests)
        blocks += verdicts.baseline_blocks(tests)
        blocks += study.dataset_blocks(table, tests.alpha)
        blocks += tables.comparison_blocks(table)
    return blocks


def _csv(found: list[ScoreTable]) -> str:
    """Several tables share one header, and each row starts with its table and metric."""
    datasets = list(dict.fromkeys(name for table in found for name in table.values.columns))
    rows = [["table", "metric", "method", *datasets, "average", "average rank"]]
    for table in found:
        for caveat in table.caveats:
            warn(f"{table.name}: {caveat}")
        for cells in tables.plain_rows(table, table.values.reindex(columns=datasets))[1:]:
            average = tables.figure(table.averages.get(cells[0], math.nan), table.decimals)
            rank = tables.figure(table.average_ranks.get(cells[0], math.nan))
            rows.append([table.name, table.metric or "", *cells, average, rank])
    return as_csv(rows if len(found) > 1 else (row[2:] for row in rows))


def _record(tests: RankTests) -> dict[str, Any]:
    table = tests.table
    record = {
        "name": table.name,
        "metric": table.metric,
        "lower_is_better": table.lower_is_better,
        "scores": table.values.rename_axis("method"),
        "ranks": table.ranks.rename_axis("method"),
        "average": table.averages.copy(),
        "average_rank": table.average_ranks.copy(),
        "notes": table.caveats,
        "alpha": tests.alpha,
        "same_bags": tests.joined,
        "significant": tests.significant,
        "verdict": verdicts.verdict(tests),
        "friedman": _statistic(tests.friedman if tests.possible else None),
        "iman_davenport": _statistic(tests.iman_davenport if tests.possible else None),
        "critical_difference": tests.critical_difference if tests.possible else None,
        "better_than": tests.beaten,
        "wilcoxon_holm": _frame(Pair, tests.pairs if tests.possible else []),
    }
    paired = between_datasets(table, tests.alpha)
    if (baseline := verdicts.fold_baseline(tests)) is not None:
        record["baseline"] = baseline
        paired = between_methods(table, baseline, tests.alpha) + paired
    if paired or baseline is not None:
        record["differences"] = pd.DataFrame(paired, columns=PairedTest._fields)
    if comparison := compare_with_published(table):
        record["published"] = {
            "gaps": comparison.gaps,
            "mean_absolute_gap": comparison.mean_absolute_gap,
            "rank_correlation": comparison.rank_correlation,
            "conclusions": _frame(Conclusion, judge_conclusions(table)),
        }
    return record


def _statistic(test: Statistic | None) -> dict[str, Any]:
    if test is None:
        return {"statistic": None, "df": None, "p": None}
    if math.isinf(test.statistic):
        return {"statistic": None, "df": test.df, "p": None}
    return asdict(test)


def _frame(kind: Any, rows: list[Any]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=[field.name for field in fields(kind)])
