"""Which stored folds a run may take in place of computing them."""

from miltool.core.errors import ConfigError, flag, warn
from miltool.core.identity import is_plain
from miltool.experiments.computing.store import Store
from miltool.experiments.config import Experiment
from miltool.experiments.evaluation import Outcome
from miltool.experiments.problems import Problem
from miltool.specs.plugins import plugins_behind


class FoldCache:
    """A run's view of the store. Without one it loads and saves nothing.

    A plain method's folds are always reused. Any other holds the user's `own` code, which may have
    changed, so its folds are reused only on request. They lie apart and go when the first new one
    is saved: late, as the user may yet stop and ask for them, but so that two runs' never mix.
    """

    def __init__(
        self, store: Store | None, experiment: Experiment, problems: list[Problem], fresh: bool
    ) -> None:
        if experiment.reuse and store is None:
            raise ConfigError("reuse: no folds are stored without `out`; name that folder.")
        self.own = {m.key: m.record.label for m in experiment.methods if not is_plain(m.estimator)}
        self._plain = {method.key for method in experiment.methods} - self.own.keys()
        self._store, self._fresh, self._reuse = store, fresh, experiment.reuse and not fresh
        self._data = {key: one.record.data_sha256 for one in problems for key in one.split_keys}
        self._apart = {
            key: {data: store.apart(experiment.name, key, data) for data in {*self._data.values()}}
            for key in self.own
            if store
        }
        self._plugins = plugins_behind(method.estimator for method in experiment.methods)
        self._outdated = set() if self._reuse else set(self._apart)
        for key in self._apart:
            if fresh:
                self._clear(key)
            elif not self._reuse:
                self._offer(key)

    def load(self, split: str) -> dict[str, Outcome]:
        """By method key."""
        if self._store is None:
            return {}
        if self._fresh:
            self._store.forget(split, self._plain)
            return {}
        known = {key: one for key, one in self._store.load(split).items() if key in self._plain}
        for stores in self._apart.values() if self._reuse else ():
            known |= stores[self._data[split]].load(split)
        return known

    def save(self, split: str, outcomes: dict[str, Outcome]) -> None:
        if self._store is None:
            return
        self._store.save(split, {key: outcomes[key] for key in outcomes if key in self._plain})
        for key in outcomes.keys() & self.own:
            stamp = Outcome(plugins=self._plugins)
            if key in self._outdated and "failure" not in outcomes[key]:
                self._clear(key)
            self._apart[key][self._data[split]].save(split, {key: outcomes[key] | stamp})

    def _clear(self, key: str) -> None:
        self._outdated.discard(key)
        for store in self._apart[key].values():
            store.clear()

    def _offer(self, key: str) -> None:
        stores = self._apart[key]
        if count := sum(bool(stores[data].load(split)) for split, data in self._data.items()):
            warn(
                f"{self.own[key]} holds your own code, so it is computed afresh, although {count} "
                f"of its {len(self._data)} folds are stored. If nothing that it uses has changed, "
                f"{flag('reuse', True)} resumes from those."
            )
