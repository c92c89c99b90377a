"""Which instances and features a model's predictions rest on, as a table."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.instance_scores import by_removal, scores_alone
from miltool.core.contract.predictor import InstanceRule
from miltool.datasets.dataset import Dataset


@dataclass(frozen=True)
class Query:
    """A fitted estimator, and the bags to explain.

    `classes` are as in its `Schema`, and `asked` is the code of the one to speak for. `sample` is
    the size that training cut its bags down to, as `data` has whole bags all the same.
    """

    model: Any
    data: Dataset
    classes: tuple[str, ...]
    asked: int | None
    sample: int | None

    @property
    def bags(self) -> Bags:
        """As the model is to see them."""
        return (self.data.sampled(self.sample) if self.sample else self.data).bags

    @property
    def sign(self) -> int:
        """-1 if the model's scores speak against the class that was asked for."""
        return -1 if self.asked == 0 and len(self.classes) == 2 else 1


def scores_by_instance(query: Query, by: InstanceRule | None) -> Floats:
    """Shape (n_instances,): how strongly each speaks for the class that was asked for."""
    model, bags = query.model, query.data.bags
    if query.asked is None or len(query.classes) == 2:
        return query.sign * np.concatenate(model.instance_scores(bags, by))
    if model.per_class_:
        member = model.per_class_[query.asked]
        return model._ask(lambda clean: np.concatenate(member.instance_scores(clean, by)), bags)

    def score_bags(some: Bags) -> Floats:
        return model._all_scores(some)[:, query.asked]

    def of_class(scores: Floats) -> Floats:
        return model._calibrated(scores)[:, query.asked]

    def score_instances(some: Bags) -> Floats:
        scores = None if by else model._instance_scores_by_class(some)
        return scores_alone(score_bags, some) if scores is None else scores[:, query.asked]

    if by == "removal":
        return model._ask(
            partial(by_removal, model._scores, model._scores_without_each, of_class), bags
        )
    return model._ask(score_instances, bags)


def scores_by_feature(query: Query) -> pd.DataFrame | None:
    """A row a bag and a column a feature; None unless the method can tell what each adds."""
    model, bags = query.model, query.bags
    hook = model._all_feature_scores
    if query.asked is not None and len(query.classes) > 2:
        hook = model.per_class_[query.asked]._feature_scores if model.per_class_ else lambda _: None
    sample = model.cleaner_.clean(Bags(bags[0][:1].copy(), [1], bags.features))
    if hook(sample) is None:
        return None
    return pd.DataFrame(query.sign * model._ask(hook, bags), columns=sample.feature_names)


def explanations(
    query: Query,
    by_instance: Floats,
    by_feature: pd.DataFrame | None,
    most_instances: int | None,
    most_features: int,
) -> pd.DataFrame:
    """For each bag, its instances and then its features, the most telling first.

    Instances count from 1 within their bag. Features are ranked by the size of their score.
    """
    parts = [_instance_rows(query, by_instance, most_instances)]
    if by_feature is not None:
        parts.append(_feature_rows(by_feature, most_features))
    table = pd.concat(parts).sort_values("bag", kind="stable")
    table.insert(1, "prediction", np.asarray(query.model.predict(query.bags))[table["bag"]])
    return table.assign(bag=np.array(query.data.ids, dtype=object)[table["bag"]])


def _instance_rows(query: Query, scores: Floats, most: int | None) -> pd.DataFrame:
    data, bags = query.data, query.data.bags
    owner = bags.spread(np.arange(len(bags)))
    place = np.arange(bags.n_instances) - bags.offsets[owner]
    shown = place < (np.inf if most is None else most)
    rows = np.lexsort([-scores, owner])[shown]
    items = (place if data.positions is None else data.positions)[rows] + 1
    table = _rows(owner[rows], "instance", place[shown] + 1, items, scores[rows])
    if data._files is not None:
        origins = data._files[["file", "file_item"]].take(rows).reset_index(drop=True)
        table = table.join(origins.astype(object))
    if data.kept is None:
        return table
    # As objects, so that no digit is rounded away, nor a whole number turned into a fraction.
    kept = data.kept.apply(_as_numbers).take(rows).reset_index(drop=True)
    kept = kept.convert_dtypes().astype(object)
    clashes = {name: f"{name}_kept" for name in (*table, "prediction")}
    return table.join(kept.rename(columns=clashes))


def _as_numbers(column: pd.Series) -> pd.Series:
    """A text file's column, if its numbers print just as they were written."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        texts = column.cat.categories
        for kind in (np.int64, float):
            with suppress(ValueError, OverflowError):
                numbers = np.array(texts.tolist(), kind)
                if np.isfinite(numbers).all() and list(map(str, numbers.tolist())) == list(texts):
                    return column.cat.rename_categories(numbers)
    return column


def _feature_rows(table: pd.DataFrame, most: int) -> pd.DataFrame:
    ranking = np.argsort(-np.abs(table.to_numpy()), axis=1, kind="stable")[:, :most]
    scores = np.take_along_axis(table.to_numpy(), ranking, axis=1)
    owner, rank = np.nonzero(scores)
    names = table.columns.to_numpy()[ranking[owner, rank]]
    return _rows(owner, "feature", rank + 1, names, scores[owner, rank])


def _rows(owner: Ints, kind: str, rank: Ints, item: np.ndarray, score: Floats) -> pd.DataFrame:
    return pd.DataFrame({"bag": owner, "kind": kind, "rank": rank, "item": item, "score": score})
