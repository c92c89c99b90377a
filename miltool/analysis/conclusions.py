"""Whether a run bears out the MICCLLR paper's conclusions. Each is a rule that can fail."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from miltool.analysis.table import PUBLISHED_MARK, ScoreTable
from miltool.core.errors import listing
from miltool.specs.yaml_reading import read_yaml

_DATASETS = ["musk1", "musk2", "elephant", "fox", "tiger"]
_BASE_LEARNERS = ["LR", "J48", "ADTree", "SVML", "SVMP", "SVMR"]
_BOOSTERS = ["MIBoost", "boosted_MIWrapper", "boosted_MICCLLR"]
_RIVALS = ["EM-DD", "mi-SVM", "MI-SVM", "MICA", "CH-FD", "I-DD", "RW-SVM"]
_BOOSTED = "boosted_MICCLLR_C4.5"
# The configs as each release shipped them. Their files cannot serve, as those are what gets edited.
_DESIGNS = {
    "table1": ("e788068be8836016", "4893444e0d5819ca"),
    "table2": ("41e25c75c4ea5f3e", "229de6157b68ad78"),
    "table3": ("55a2ac70c77483f8", "396b0e89e612b570"),
}

_Rule = Callable[[pd.DataFrame], tuple[bool, str]]


@dataclass(frozen=True)
class Conclusion:
    """`holds` is None if cells are missing, or the experiment is not the paper's."""

    claim: str
    holds: bool | None
    evidence: str


def judge_conclusions(table: ScoreTable) -> list[Conclusion]:
    """Empty unless this is the accuracy of a run of one of the paper's three tables."""
    if table.results is None or table.metric != "accuracy":
        return []
    run = table.results.run
    figures = table.values.drop(index=table.quoted)
    for rival in set(_RIVALS).intersection(run.quoted).difference(figures.index):
        figures.loc[rival] = table.values.loc[rival + PUBLISHED_MARK]
    return [
        _judge(claim, rule, figures.reindex(index=labels, columns=_DATASETS))
        if not run.config or design_checksum(run.config) in _DESIGNS[name]
        else Conclusion(claim, None, f"The config is not that of the paper's {name}.")
        for name, claim, labels, rule in _CLAIMS
        if name == run.name and run.published.keys() >= set(labels)
    ]


def design_checksum(config: str) -> str:
    """Of all in a config that sets its figures, whatever its comments, order or place."""
    try:
        settings = read_yaml(config.encode())
        design = {key: settings.get(key) for key in ("datasets", "cv", "methods", "quote")}
        return hashlib.sha256(json.dumps(design, sort_keys=True).encode()).hexdigest()[:16]
    except (ValueError, TypeError, AttributeError):
        return ""


def _judge(claim: str, rule: _Rule, cells: pd.DataFrame) -> Conclusion:
    holes = cells.isna()
    if not holes.any(axis=None):
        return Conclusion(claim, *rule(cells))
    whole = holes.drop(index=_RIVALS, errors="ignore").all()
    lacking = [*cells.columns[whole], *cells.index[holes.loc[:, ~whole].any(axis=1)]]
    return Conclusion(claim, None, f"Cells are missing for {listing(lacking)}.")


def _no_learner_wins_everywhere(cells: pd.DataFrame) -> tuple[bool, str]:
    best = cells == cells.max()
    winners = [f"{' and '.join(cells.index[best[name]])} on {name}" for name in cells]
    return not best.all(axis=1).any(), f"The best is {', '.join(winners)}."


def _vote_ranks_best(cells: pd.DataFrame) -> tuple[bool, str]:
    ranks = cells.rank(ascending=False).mean(axis=1)
    others = ranks.drop("Vote")
    return bool(ranks["Vote"] < others.min()), (
        f"Its average rank is {ranks['Vote']:.2f}; the best of the others is "
        f"{others.idxmin()}, with {others.min():.2f}."
    )


def _trees_beat_stumps(cells: pd.DataFrame) -> tuple[bool, str]:
    wins = {name: (cells.loc[f"{name}_C4.5"] > cells.loc[f"{name}_DS"]).sum() for name in _BOOSTERS}
    counts = [f"{count} of {len(_DATASETS)} under {name}" for name, count in wins.items()]
    return bool(min(wins.values()) > len(_DATASETS) / 2), (
        f"It must be ahead on most data sets under each booster, and is on {', '.join(counts)}."
    )


def _boosting_is_competitive(cells: pd.DataFrame) -> tuple[bool, str]:
    ranks = cells.rank(ascending=False).mean(axis=1)
    own, median = ranks[_BOOSTED], ranks[_RIVALS].median()
    return bool(own <= median), (
        f"Its average rank must be no worse than the median of the {len(_RIVALS)} rivals', "
        f"{median:.2f}. It is {own:.2f}, in place {(ranks < own).sum() + 1} of {len(ranks)}."
    )


_CLAIMS: list[tuple[str, str, list[str], _Rule]] = [
    ("table1", "No base learner wins everywhere", _BASE_LEARNERS, _no_learner_wins_everywhere),
    ("table1", "Vote ranks best", ["MINB", *_BASE_LEARNERS, "Vote"], _vote_ranks_best),
    (
        "table2",
        "C4.5 beats stumps under boosting",
        [f"{booster}_{learner}" for booster in _BOOSTERS for learner in ("C4.5", "DS")],
        _trees_beat_stumps,
    ),
    (
        "table3",
        "Boosted MICCLLR is competitive",
        [*_RIVALS, "MICCLLR_SVML", "MICCLLR_Vote", _BOOSTED],
        _boosting_is_competitive,
    ),
]
