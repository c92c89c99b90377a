"""Checks whether a run supports the conclusions of the paper that it reproduces.

`configs/published/claims.yaml` lists the claims. Each names the rows (methods) and columns (data
sets) of the accuracy table that it is about, one of the rules below, and under "published"
the paper's table that it is drawn from. The rules are descriptive, not significance tests.

Every rule takes those accuracies and the labels of the quoted methods, whose scores were copied
from the paper and not run. It returns whether the claim holds, and a sentence that says why.

A *run* is one execution of an experiment, and its *config* is the YAML text that describes it. A
`ScoreTable` has `values`, methods by data sets, and the run is its `results.run`. The row of a
quoted method has `PUBLISHED_SUFFIX` after its label. `shipped_folder` locates a folder that is
installed with miltool.
"""

from typing import Any, NamedTuple

import pandas as pd

from miltool.analysis.table import PUBLISHED_SUFFIX, ScoreTable
from miltool.core.errors import quoted_list
from miltool.core.resources import shipped_folder
from miltool.core.wording import join_names
from miltool.experiments.published import design_checksum, shipped_designs
from miltool.specs.yaml_reading import read_yaml


class Conclusion(NamedTuple):
    """A claim of the paper, whether it `holds`, and the `evidence` as a sentence.

    `holds` is None if the run lacks a score that the claim needs.
    """

    claim: str
    holds: bool | None
    evidence: str


def judge_conclusions(table: ScoreTable) -> list[Conclusion]:
    """Check the claims that apply to a run. Only accuracy tables of known configs have any."""
    if table.results is None or table.metric != "accuracy":
        return []
    run = table.results.run
    scores = table.values.rename(index={label + PUBLISHED_SUFFIX: label for label in run.quoted})
    claims = read_yaml((shipped_folder("configs") / "published" / "claims.yaml").read_bytes())
    try:
        design = design_checksum(read_yaml(run.config.encode()))
    except (ValueError, AttributeError):  # the run has no config
        return []
    applicable = (claim for claim in claims if design in shipped_designs()[claim["published"]])
    return [_judge(claim, scores, run.quoted) for claim in applicable]


def _judge(claim: dict[str, Any], all_scores: pd.DataFrame, quoted: list[str]) -> Conclusion:
    """Apply a claim's rule, or name the data sets and methods whose scores are missing."""
    scores = all_scores.reindex(index=claim["rows"], columns=claim["columns"])
    is_missing = scores.isna()
    if not is_missing.any(axis=None):
        return Conclusion(claim["claim"], *_RULES[claim["rule"]](scores, quoted))
    not_run = is_missing.drop(index=quoted, errors="ignore").all()
    names = [*scores.columns[not_run], *scores.index[is_missing.loc[:, ~not_run].any(axis=1)]]
    return Conclusion(claim["claim"], None, f"Cells are missing for {quoted_list(names)}.")


def _none_wins_everywhere(scores: pd.DataFrame, quoted: list[str]) -> tuple[bool, str]:
    """Check that no method is best, or joint best, on every data set."""
    is_best = scores == scores.max()
    winners = [f"{' and '.join(scores.index[is_best[name]])} on {name}" for name in scores]
    evidence = f"Of {join_names(list(scores.index), 10)}, the best is {', '.join(winners)}."
    return not is_best.all(axis=1).any(), evidence


def _last_ranks_best(scores: pd.DataFrame, quoted: list[str]) -> tuple[bool, str]:
    """Check that the method in the last row has the best average rank."""
    ranks = scores.rank(ascending=False).mean(axis=1)
    last_rank, other_ranks = ranks.iloc[-1], ranks.iloc[:-1]
    return bool(last_rank < other_ranks.min()), (
        f"Its average rank is {last_rank:.2f}; the best of the others is "
        f"{other_ranks.idxmin()}, with {other_ranks.min():.2f}."
    )


def _first_of_each_pair_wins(scores: pd.DataFrame, quoted: list[str]) -> tuple[bool, str]:
    """Check that in each pair of adjacent rows, the first is ahead on most data sets.

    The rows are labelled <booster>_<learner>, and a pair is one boosting method with two learners.
    """
    wins, total = (scores[::2] > scores[1::2].to_numpy()).sum(axis=1), scores.shape[1]
    counts = [f"{count} of {total} under {row.rpartition('_')[0]}" for row, count in wins.items()]
    return bool(wins.min() > total / 2), (
        f"It must be ahead on most data sets under each booster. It leads on {', '.join(counts)}."
    )


def _last_matches_the_quoted(scores: pd.DataFrame, quoted: list[str]) -> tuple[bool, str]:
    """Check that the last row's average rank is no worse than the quoted methods' median."""
    ranks = scores.rank(ascending=False).mean(axis=1)
    rank, median = ranks.iloc[-1], ranks[quoted].median()
    return bool(rank <= median), (
        f"Its average rank must be no worse than the median of the {len(quoted)} rivals', "
        f"{median:.2f}. It is {rank:.2f}, in place {(ranks < rank).sum() + 1} of {len(ranks)}."
    )


_RULES = {
    "none_wins_everywhere": _none_wins_everywhere,
    "last_ranks_best": _last_ranks_best,
    "first_of_each_pair_wins": _first_of_each_pair_wins,
    "last_matches_the_quoted": _last_matches_the_quoted,
}
