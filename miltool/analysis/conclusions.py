"""Whether a run bears out the claims of the paper that it repeats. Each is a rule that can fail."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import pandas as pd

from miltool.analysis.table import PUBLISHED_MARK, ScoreTable
from miltool.core.errors import listing
from miltool.core.resources import shipped
from miltool.datasets.options import STUDY_OPTIONS
from miltool.specs.yaml_reading import read_yaml


@dataclass(frozen=True)
class Conclusion:
    """`holds` is None if cells are missing."""

    claim: str
    holds: bool | None
    evidence: str


def judge_conclusions(table: ScoreTable) -> list[Conclusion]:
    """Empty unless this is the accuracy of an experiment that `claims.yaml` knows."""
    if table.results is None or table.metric != "accuracy":
        return []
    run = table.results.run
    figures = table.values.rename(index={row + PUBLISHED_MARK: row for row in run.quoted})
    claims = read_yaml((shipped("configs") / "published" / "claims.yaml").read_bytes())
    design = _design_checksum(run.config)
    return [_judge(claim, figures, run.quoted) for claim in claims if design in claim["designs"]]


def _design_checksum(config: str) -> str:
    """Of all in a config that sets its figures, whatever its comments, order or place."""
    try:
        settings = read_yaml(config.encode())
        design = {key: settings.get(key) for key in ("datasets", "cv", "methods", "quote")}
        design |= {key: settings[key] for key in ("select", *STUDY_OPTIONS) if settings.get(key)}
        return hashlib.sha256(json.dumps(design, sort_keys=True).encode()).hexdigest()[:16]
    except (ValueError, TypeError, AttributeError):
        return ""


def _judge(claim: dict[str, Any], figures: pd.DataFrame, quoted: list[str]) -> Conclusion:
    cells = figures.reindex(index=claim["rows"], columns=claim["columns"])
    if not (holes := cells.isna()).any(axis=None):
        return Conclusion(claim["claim"], *_RULES[claim["rule"]](cells, quoted))
    whole = holes.drop(index=quoted, errors="ignore").all()
    lacking = [*cells.columns[whole], *cells.index[holes.loc[:, ~whole].any(axis=1)]]
    return Conclusion(claim["claim"], None, f"Cells are missing for {listing(lacking)}.")


def _none_wins_everywhere(cells: pd.DataFrame, quoted: list[str]) -> tuple[bool, str]:
    best = cells == cells.max()
    winners = [f"{' and '.join(cells.index[best[name]])} on {name}" for name in cells]
    return not best.all(axis=1).any(), f"The best is {', '.join(winners)}."


def _last_ranks_best(cells: pd.DataFrame, quoted: list[str]) -> tuple[bool, str]:
    ranks = cells.rank(ascending=False).mean(axis=1)
    own, others = ranks.iloc[-1], ranks.iloc[:-1]
    return bool(own < others.min()), (
        f"Its average rank is {own:.2f}; the best of the others is "
        f"{others.idxmin()}, with {others.min():.2f}."
    )


def _first_of_each_pair_wins(cells: pd.DataFrame, quoted: list[str]) -> tuple[bool, str]:
    wins, total = (cells[::2] > cells[1::2].to_numpy()).sum(axis=1), cells.shape[1]
    counts = [f"{count} of {total} under {row.rpartition('_')[0]}" for row, count in wins.items()]
    return bool(wins.min() > total / 2), (
        f"It must be ahead on most data sets under each booster, and is on {', '.join(counts)}."
    )


def _last_matches_the_quoted(cells: pd.DataFrame, quoted: list[str]) -> tuple[bool, str]:
    ranks = cells.rank(ascending=False).mean(axis=1)
    own, median = ranks.iloc[-1], ranks[quoted].median()
    return bool(own <= median), (
        f"Its average rank must be no worse than the median of the {len(quoted)} rivals', "
        f"{median:.2f}. It is {own:.2f}, in place {(ranks < own).sum() + 1} of {len(ranks)}."
    )


_RULES = {
    "none_wins_everywhere": _none_wins_everywhere,
    "last_ranks_best": _last_ranks_best,
    "first_of_each_pair_wins": _first_of_each_pair_wins,
    "last_matches_the_quoted": _last_matches_the_quoted,
}
