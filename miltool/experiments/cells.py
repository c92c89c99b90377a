"""One method's outcomes on one data set, beside the truth."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from miltool.core.metrics import Predictions, fold_codes, shown
from miltool.experiments.evaluation import Outcome, answers_in
from miltool.experiments.folds import Split
from miltool.experiments.problems import Problem
from miltool.models.answers import evidence_of


class Cell(NamedTuple):
    """With an outcome for each of the `splits`, which are all of the problem's or some."""

    problem: Problem
    splits: Sequence[Split]
    outcomes: Sequence[Outcome]

    @property
    def tested(self) -> np.ndarray:
        """The test bags, split after split."""
        return np.concatenate([split.test for split in self.splits])

    def evidence(self) -> Predictions:
        known = evidence_of(self.problem.tested, self.tested, answers_in(self.outcomes))
        return known._replace(folds=fold_codes([len(split.test) for split in self.splits]))

    def repeats(self) -> Iterator["Cell"]:
        pairs = zip(self.splits, self.outcomes, strict=True)
        for _, group in groupby(pairs, lambda pair: pair[0].repeat):
            splits, outcomes = zip(*group, strict=True)
            yield Cell(self.problem, splits, outcomes)

    def aligned(self) -> list[Predictions]:
        """Each repeat's evidence, in the order of the bags."""
        return [one.evidence().of(np.argsort(one.tested)) for one in self.repeats()]

    def figures(self, metrics: list[str]) -> tuple[float, ...]:
        """The numbers of training and test bags, and the metrics over all the outcomes."""
        known = self.evidence()
        return len(self.splits[0].train), len(known.y), *map(as_stored, shown(metrics, known))

    def predictions(self, label: str) -> pd.DataFrame:
        data, known = self.problem.tested, self.evidence()
        sizes = [len(split.test) for split in self.splits]
        columns = {
            "method": label,
            "dataset": self.problem.record.name,
            "repeat": np.repeat([split.repeat for split in self.splits], sizes),
            "fold": np.repeat([split.fold for split in self.splits], sizes),
            "bag": np.array(data.ids, object)[self.tested],
            **data._task.run_columns(known.y, known.scores, known.proba, data.class_names),
        }
        groups = {} if known.groups is None else {"group": known.groups.astype(str)}
        return pd.DataFrame(columns | groups)


def as_stored(value: float) -> float:
    """Rounded as folds.csv holds it, so that a table is the same before and after saving."""
    return float(f"{value:.10g}")
