"""Makes a bag method of a user's `torch.nn.Module`. Only its use imports PyTorch."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, ClassVar

import numpy as np

from miltool.core.bags import Bags, Floats
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.errors import ConfigError, MiltoolError, listing, warn
from miltool.core.params import annotations
from miltool.methods.neural.network import NetworkRegressor
from miltool.methods.neural.trained import Trained

_BASES = {base._task.name: base for base in (BagClassifier, BagRegressor, BagSurvival)}
_SIZES = ("n_features", "n_outputs")
_COPIES = 16
_SAMPLE = 64  # instances or bags
_BLOCK = 256  # instances
_SETTINGS = {
    name: one.replace(annotation=annotations(NetworkRegressor)[name])
    for name, one in inspect.signature(NetworkRegressor).parameters.items()
    if name not in ("pooling", "width", "n_members")
}


def is_module(kind: Any) -> bool:
    """A module that has `fit` and `predict` trains itself, as any other estimator does."""
    base = getattr(getattr(sys.modules.get("torch"), "nn", None), "Module", ())
    is_estimator = hasattr(kind, "fit") and hasattr(kind, "predict")
    return isinstance(kind, type) and issubclass(kind, base) and not is_estimator


@cache
def method_around(module: Any, task: str) -> Any:
    """An estimator class with the module's own parameters, and then `network`'s for training."""
    own = _own_parameters(module)
    parameters = [one.replace(kind=one.KEYWORD_ONLY) for one in (own | _SETTINGS).values()]
    signature = inspect.Signature(parameters)

    def __init__(self: Any, **given: Any) -> None:
        arguments = signature.bind(**given)
        arguments.apply_defaults()
        vars(self).update(arguments.arguments)

    itself = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    __init__.__signature__ = inspect.Signature([itself, *parameters])  # type: ignore[attr-defined]
    hints = annotations(module) | {name: one.annotation for name, one in _SETTINGS.items()}
    __init__.__annotations__ = {name: hints[name] for name in hints if name in signature.parameters}
    about = {
        "__init__": __init__,
        "__module__": module.__module__,
        "__doc__": (
            f"{inspect.cleandoc(module.__doc__ or 'A PyTorch module.')}\n\n{_OwnNetwork.__doc__}"
        ),
        "_module": module,
        "_arguments": tuple(own),
        "_multiclass": getattr(module, "_multiclass", True),
    }
    base = _BASES[task]
    return type(module.__name__ + base.__name__.removeprefix("Bag"), (_OwnNetwork, base), about)


class _OwnNetwork(Trained):
    """miltool trains it, with the settings of `network`. The noise is added to the features."""

    _module: ClassVar[Any]
    _arguments: ClassVar[tuple[str, ...]]
    usual_output_: float | None  # of the median training instance; else the mean one serves
    attends_to_both_: bool  # whether its best instances in negative bags speak against the class

    def _trainer(self, bags: Bags, y: Any, weights: Floats, n_outputs: int, rng: Any) -> Any:
        from miltool.methods.neural.own_training import ModuleTrainer

        self.sizes_ = dict(zip(_SIZES, (bags.n_features, n_outputs), strict=True))
        self.shift_ = np.zeros(n_outputs)
        trainer = ModuleTrainer(self, bags, y, weights)
        self.means_, self.scales_ = trainer.feed.means, trainer.feed.scales
        return trainer

    def _fit(self, bags: Bags, y: Any, weights: Floats) -> None:
        with self._blamed():
            super()._fit(bags, y, weights)
        outputs = self._outputs(bags[:: 1 + len(bags) // 20])
        if not (self._task.flaw(y) or np.ptp(outputs, axis=0).any()):
            warn(f"{self._module.__name__} gives every bag the same output; check its forward.")
        with suppress(ConfigError):  # a module that fails on such bags can still predict
            self._prepare_signs(bags, y)

    def _adopt(self, fitted: dict[str, Any]) -> None:
        self.state_ = fitted

    def _shift(self, by: Floats) -> None:
        self.shift_ = by

    def _new_module(self) -> Any:
        return self._module(
            **self.sizes_, **{name: getattr(self, name) for name in self._arguments}
        )

    def _answers(self, bags: Bags) -> list[tuple[Floats, Floats | None]]:
        from miltool.methods.neural.own_training import forward_each

        with self._blamed():
            return forward_each(self, bags)

    def _member_outputs(self, bags: Bags) -> Floats:
        return np.array([[outputs] for outputs, _ in self._answers(bags)]) + self.shift_

    def _instance_scores(self, bags: Bags) -> Floats:
        if not self._scores_instances(bags):
            return super()._instance_scores(bags)
        scores: Any = [scores for _, scores in self._answers(bags)]
        if self._task.has_classes and not self.attends_to_both_:
            return np.concatenate(scores)
        # Attention is drawn to what lowers the output as much as to what raises it. Less attention
        # than is usual weakens no lead, as the scores may have had a sign of their own.
        attention = np.concatenate([np.maximum(0, one - np.median(one)) for one in scores])
        alone = [self._outputs_alone(chunk.instances) for chunk in bags.chunks()]
        leads = np.concatenate(alone) - self._usual_output()
        return np.sign(leads) * np.logaddexp(0, attention + np.log(np.abs(leads) + 1e-300))

    def _scores_instances(self, bags: Bags) -> bool:
        return self._answers(bags[:1])[0][1] is not None

    def _outputs_alone(self, rows: Floats) -> Floats:
        """Each row makes a bag of copies, as a module may need several instances."""
        outputs = []
        for some in np.split(rows, range(_BLOCK, len(rows), _BLOCK)):
            copies = Bags(some.repeat(_COPIES, axis=0), np.full(len(some), _COPIES))
            outputs.append(self._outputs(copies)[:, 0])
        return np.concatenate(outputs)

    def _usual_output(self) -> float:
        if self.usual_output_ is None:
            return self._outputs_alone(self.means_[None])[0]
        return self.usual_output_

    def _prepare_signs(self, bags: Bags, y: Any) -> None:
        """Learn what `_instance_scores` needs to tell for from against."""
        self.usual_output_, self.attends_to_both_ = None, False
        if self.sizes_["n_outputs"] > 1 or not self._scores_instances(bags):
            return
        rng = np.random.default_rng(0)
        usual = self._outputs_alone(bags.rows(rng.integers(bags.n_instances, size=_SAMPLE)))
        self.usual_output_ = float(np.median(usual))
        if self._task.has_classes:
            negatives = bags[rng.permutation(np.flatnonzero(y == 0))[:_SAMPLE]]
            pairs: Any = zip(negatives, self._answers(negatives), strict=True)
            best = np.array([bag[scores.argmax()] for bag, (_, scores) in pairs])
            speaks_against = self._outputs_alone(best) < np.quantile(usual, 0.25)
            self.attends_to_both_ = bool(speaks_against.mean() > 0.5)

    def _remarks(self) -> list[str]:
        signed = (
            "It also attends to what speaks against the class, so instances' scores get a sign."
        )
        return super()._remarks() + [signed] * self.attends_to_both_

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        """A mistake in the module must not pass for a fault of miltool."""
        try:
            yield
        except (MiltoolError, MemoryError):
            raise
        except Exception as error:
            raise ConfigError(
                f"{self._module.__name__}: {type(error).__name__}: {error}"
            ) from error

    def __reduce__(self) -> tuple[Any, ...]:
        """This class is made on demand, so it is the module's that pickle is to find."""
        if "_module" not in vars(type(self)):
            return object.__new__, (type(self),), vars(self)
        return _blank, (self._module, self._task.name), vars(self)


def _blank(module: Any, task: str) -> Any:
    return object.__new__(method_around(module, task))


def _own_parameters(module: Any) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(module.__init__).parameters
    own = {
        name: one
        for name, one in list(parameters.items())[1:]
        if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    }
    if not own.keys() >= {*_SIZES}:
        raise ConfigError(
            f"{module.__name__} must take its sizes: __init__(self, n_features, n_outputs, ...)."
        )
    if taken := [name for name in own if name in _SETTINGS or hasattr(BagClassifier, name)]:
        raise ConfigError(
            f"miltool has its own use for {listing(taken)}; rename that in {module.__name__}."
        )
    return {name: one for name, one in own.items() if name not in _SIZES}
