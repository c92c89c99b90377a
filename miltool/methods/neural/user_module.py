"""Make a bag estimator of a user's `torch.nn.Module` class. Only its use imports PyTorch.

The module takes `n_features` and `n_outputs` in its constructor. Its `forward` maps one bag to the
bag's outputs, and may also return a score, such as the attention, for each instance. The rules for
it are in docs/reference/extending.md.
"""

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
from miltool.core.errors import ConfigError, MiltoolError, quoted_list, warn
from miltool.core.params import init_annotations
from miltool.methods.neural.base import TorchPredictor, signed_log_product
from miltool.methods.neural.network import NetworkRegressor

_BASE_BY_TASK = {base.task_type.name: base for base in (BagClassifier, BagRegressor, BagSurvival)}
_SIZE_PARAMETERS = ("n_features", "n_outputs")
_N_COPIES = 16  # an instance is scored alone in a bag of so many copies of it
_SAMPLE_SIZE = 64  # the instances, or negative bags, that `_fit_instance_signs` looks at
_BLOCK_SIZE = 256  # the instances that are scored alone at a time
_DOC_END = "miltool trains it, with the settings of `network`. The noise is added to the features."
_TRAINING_PARAMETERS = {  # those of miltool's own network, less the ones for its architecture
    name: parameter.replace(annotation=init_annotations(NetworkRegressor)[name])
    for name, parameter in inspect.signature(NetworkRegressor).parameters.items()
    if name not in ("pooling", "width", "n_members")
}
_TRAINING_HINTS = {name: parameter.annotation for name, parameter in _TRAINING_PARAMETERS.items()}


def is_torch_module(cls: Any) -> bool:
    """Return whether this is a PyTorch module class for miltool to train.

    One that has `fit` and `predict` trains itself, as any other estimator does.
    """
    torch_nn = getattr(sys.modules.get("torch"), "nn", None)  # None until torch is imported
    is_estimator = hasattr(cls, "fit") and hasattr(cls, "predict")
    is_subclass = isinstance(cls, type) and issubclass(cls, getattr(torch_nn, "Module", ()))
    return is_subclass and not is_estimator


@cache
def make_estimator_class(module: Any, task: str) -> Any:
    """Create the estimator class for a module class and the name of a task.

    Its parameters are the module's, and then those of `Network` that concern training. Its
    `__init__` gets their signature, since scikit-learn reads an estimator's parameters from that.
    """
    module_parameters = _module_parameters(module)
    parameters = [*module_parameters.values(), *_TRAINING_PARAMETERS.values()]
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    signature = inspect.Signature(parameters)

    def __init__(self: Any, **kwargs: Any) -> None:
        arguments = signature.bind(**kwargs)
        arguments.apply_defaults()
        vars(self).update(arguments.arguments)

    first = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    __init__.__signature__ = inspect.Signature([first, *parameters])  # type: ignore[attr-defined]
    hints = init_annotations(module) | _TRAINING_HINTS
    __init__.__annotations__ = {name: hints[name] for name in hints if name in signature.parameters}
    namespace = {
        "__init__": __init__,
        "__module__": module.__module__,
        "__doc__": f"{inspect.cleandoc(module.__doc__ or 'A PyTorch module.')}\n\n{_DOC_END}",
        "_module": module,
        "_module_parameter_names": tuple(module_parameters),
        "_multiclass": getattr(module, "_multiclass", True),  # if False, one-vs-rest is used
    }
    base = _BASE_BY_TASK[task]
    name = module.__name__ + base.__name__.removeprefix("Bag")
    return type(name, (_ModuleEstimator, base), namespace)


class _ModuleEstimator(TorchPredictor):
    """The base of the estimator classes that wrap a user's module class, `_module`.

    `TorchPredictor` runs the training through the hooks below. It calls `_make_trainer`, hands the
    trained weights to `_set_parameters`, and may call `_shift_outputs` to add a constant to all
    outputs. Its `_outputs` has shape (n_bags, n_outputs).

    Attributes
    ----------
    sizes_ : dict
        The module's arguments "n_features" and "n_outputs".
    means_, scales_ : ndarray of shape (n_features,)
        The module gets `(X - means_) * scales_`.
    state_ : dict
        The module's `state_dict`, as arrays.
    shift_ : ndarray of shape (n_outputs,)
        What is added to the module's outputs.
    usual_output_ : float or None
        The median output of training instances, each taken alone. If it is None, the output of the
        mean instance is used.
    attends_to_both_ : bool
        Whether the module also attends to instances that speak against the positive class.
    """

    _module: ClassVar[Any]
    _module_parameter_names: ClassVar[tuple[str, ...]]

    def _make_trainer(self, bags: Bags, y: Any, weights: Floats, n_outputs: int, rng: Any) -> Any:
        from miltool.methods.neural.module_training import ModuleTrainer

        self.sizes_ = {"n_features": bags.n_features, "n_outputs": n_outputs}
        self.shift_ = np.zeros(n_outputs)
        trainer = ModuleTrainer(self, bags, y, weights)
        self.means_, self.scales_ = trainer.loader.means, trainer.loader.scales
        return trainer

    def _fit(self, bags: Bags, y: Any, weights: Floats) -> None:
        """Train the module, and warn if its outputs are constant.

        There is no warning if `outcome_problem` gives a reason why nothing can be learnt from y.
        """
        with self._attributing_errors():
            super()._fit(bags, y, weights)
        outputs = self._outputs(bags[:: 1 + len(bags) // 20])  # of at most 20 evenly spaced bags
        if not (self.task_type.outcome_problem(y) or np.ptp(outputs, axis=0).any()):
            warn(f"{self._module.__name__} gives every bag the same output; check its forward.")
        with suppress(ConfigError):  # a module that fails on bags of copies can still predict
            self._fit_instance_signs(bags, y)

    def _set_parameters(self, parameters: dict[str, Any]) -> None:
        self.state_ = parameters

    def _shift_outputs(self, shift: Floats) -> None:
        self.shift_ = shift

    def make_module(self) -> Any:
        """Return an untrained module, for the sizes that `fit` has seen."""
        arguments = {name: getattr(self, name) for name in self._module_parameter_names}
        return self._module(**self.sizes_, **arguments)

    def _forward(self, bags: Bags) -> list[tuple[Floats, Any]]:
        """Return for each bag the module's outputs, and its instance scores or None."""
        from miltool.methods.neural.module_training import predict_bags

        with self._attributing_errors():
            return predict_bags(self, bags)

    def _member_outputs(self, bags: Bags) -> Floats:
        """Return the outputs in shape (n_bags, 1, n_outputs): an ensemble of a single network."""
        return np.array([[outputs] for outputs, _ in self._forward(bags)]) + self.shift_

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return the module's own scores, with a sign wherever attention alone would mislead.

        Attention is drawn to what lowers the output as much as to what raises it. So an instance's
        *effect* is its output alone less the usual output, and its score is sign(effect) · log(1 +
        exp(excess) · |effect|). Its *excess* is how far the module's score lies above the bag's
        median, or else 0, as the module's scores may already have a sign. The excess serves as log
        attention.
        """
        if not self._gives_instance_scores(bags):
            return super()._instance_scores(bags)
        by_bag = [scores for _, scores in self._forward(bags)]
        if self.task_type.has_classes and not self.attends_to_both_:
            return np.concatenate(by_bag)
        excess = np.concatenate([np.maximum(0, scores - np.median(scores)) for scores in by_bag])
        outputs = np.concatenate([self._outputs_alone(chunk.instances) for chunk in bags.chunks()])
        if self.usual_output_ is None:
            return signed_log_product(excess, outputs - self._outputs_alone(self.means_[None]))
        return signed_log_product(excess, outputs - self.usual_output_)

    def _gives_instance_scores(self, bags: Bags) -> bool:
        return self._forward(bags[:1])[0][1] is not None

    def _outputs_alone(self, X: Floats) -> Floats:
        """Return each instance's output in a bag of its copies, as a bag of one may fail."""
        outputs = []
        for block in np.split(X, range(_BLOCK_SIZE, len(X), _BLOCK_SIZE)):
            copies = Bags(block.repeat(_N_COPIES, axis=0), np.full(len(block), _N_COPIES))
            outputs.append(self._outputs(copies)[:, 0])
        return np.concatenate(outputs)

    def _fit_instance_signs(self, bags: Bags, y: Any) -> None:
        """Set `usual_output_` and `attends_to_both_`, by which instance scores get a sign.

        A module attends to both classes if, in most negative bags, the instance with the highest
        score has a low output when it is taken alone. Low means in the lowest quarter of the
        sampled outputs. `bags.rows` returns the instances with these indices.
        """
        self.usual_output_: float | None = None
        self.attends_to_both_ = False
        if self.sizes_["n_outputs"] > 1 or not self._gives_instance_scores(bags):
            return
        rng = np.random.default_rng(0)
        outputs = self._outputs_alone(bags.rows(rng.integers(bags.n_instances, size=_SAMPLE_SIZE)))
        self.usual_output_ = float(np.median(outputs))
        if self.task_type.has_classes:
            negatives = bags[rng.permutation(np.flatnonzero(y == 0))[:_SAMPLE_SIZE]]
            results = zip(negatives, self._forward(negatives), strict=True)
            top_instances = np.array([bag[scores.argmax()] for bag, (_, scores) in results])
            speaks_against = self._outputs_alone(top_instances) < np.quantile(outputs, 0.25)
            self.attends_to_both_ = bool(speaks_against.mean() > 0.5)

    def _remarks(self) -> list[str]:
        """Return the sentences that tell the user what the fit chose."""
        note = "It also attends to what speaks against the class, so instances' scores get a sign."
        return [*super()._remarks(), note] if self.attends_to_both_ else super()._remarks()

    @contextmanager
    def _attributing_errors(self) -> Iterator[None]:
        """Raise an unexpected error under the module's name, so that it is not taken for ours."""
        try:
            yield
        except (MiltoolError, MemoryError):
            raise
        except Exception as error:
            message = f"{self._module.__name__}: {type(error).__name__}: {error}"
            raise ConfigError(message) from error

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle by the module's class, since pickle cannot find a class that is made on demand."""
        if "_module" not in vars(type(self)):  # an ordinary subclass of such a class
            return object.__new__, (type(self),), vars(self)
        return _new_estimator, (self._module, self.task_type.name), vars(self)


def _new_estimator(module: Any, task: str) -> Any:
    """Return an empty estimator for pickle to fill."""
    return object.__new__(make_estimator_class(module, task))


def _module_parameters(module: Any) -> dict[str, inspect.Parameter]:
    """Return the named parameters of the module's constructor, other than its two sizes."""
    _, *after_self = inspect.signature(module.__init__).parameters.values()
    named = {p.name: p for p in after_self if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    if not named.keys() >= {*_SIZE_PARAMETERS}:
        raise ConfigError(
            f"{module.__name__} must take its sizes: __init__(self, n_features, n_outputs, ...)."
        )
    if taken := [n for n in named if n in _TRAINING_PARAMETERS or hasattr(BagClassifier, n)]:
        raise ConfigError(
            f"miltool has its own use for {quoted_list(taken)}; rename that in {module.__name__}."
        )
    return {name: parameter for name, parameter in named.items() if name not in _SIZE_PARAMETERS}
