"""A user's options beside a model: one that cannot be followed is refused, and an idle one told."""

from miltool.core.errors import (
    DataError,
    MiltoolError,
    command,
    flag,
    listing,
    suggestion,
    warn,
    warn_ignored_option,
)
from miltool.datasets.catalogue import CATALOGUE
from miltool.datasets.dataset import Dataset
from miltool.datasets.options import NONE, OUTCOME_OPTIONS, as_repeated
from miltool.datasets.outcomes.classes import find_class
from miltool.models.schema import Options, Schema

_ONLY_FOR_SCORING = ("labels", "threshold", "instance_labels", "group", "subgroup", "unrelated")


def asked_class(schema: Schema, positive: str | None, one_of_many: bool) -> int | None:
    """The code of the class that `positive` names."""
    if positive is None:
        return None
    if not schema.classes:
        raise MiltoolError(
            f"{flag('positive')} is for classes, but the model predicts {schema.task.predicts}."
        )
    if (code := find_class(positive, schema.classes)) is None:
        hint = suggestion(positive, schema.classes)
        raise MiltoolError(f"the model has no class '{positive}' ({flag('positive')}). {hint}")
    if len(schema.classes) > 2 and not one_of_many:
        raise _for_fit("positive", f"tells {len(schema.classes)} classes apart")
    return code


def without_idle_covariates(schema: Schema, trained: list[str], given: Options) -> Options:
    """Let the user name the covariates of training even if they got no weight."""
    named = {str(name).casefold() for name in as_repeated("", given.get("covariates"))}
    if schema.covariates.names or named != {*map(str.casefold, trained)}:
        return given
    return {name: value for name, value in given.items() if name != "covariates"}


def refuse_options_of_fit(schema: Schema, given: Options) -> None:
    if "threshold" in given and not schema.classes:
        raise _for_fit("threshold", f"predicts {schema.task.predicts}, not classes")
    named = {str(name).casefold() for name in as_repeated("", given.get("covariates"))} - {NONE}
    if named and named != {*map(str.casefold, schema.covariates.names)}:
        own = listing(schema.covariates.names)
        raise _for_fit("covariates", f"was trained with {own or 'none'}")
    features = {feature.name.casefold(): feature for feature in schema.features or ()}
    for column in map(str, as_repeated("use", given.get("use"))):
        is_name = "*" not in column and not column.isdigit()
        if features and is_name and column.casefold() not in features:
            raise _for_fit("use", f"was trained without '{column}'")
    for option in given.keys() & {"ignore", "nominal"}:
        for column in as_repeated(option, given[option]):
            feature = features.get(str(column).casefold())
            if feature and (option == "ignore" or not feature.categories):
                raise _for_fit(option, f"was trained with '{feature.name}' as it is")


def check_followed(schema: Schema, given: Options, data: Dataset, scoring: bool) -> None:
    missing = [
        role
        for role in (*OUTCOME_OPTIONS, "instance_truth")
        if (column := str(as_repeated(role, given.get(role, NONE))[0])) != NONE
        and data.roles
        and data.name not in CATALOGUE
        and not column.isdigit()
        and data.roles.get(role, "").casefold() != column.strip().casefold()
    ]
    missing += ["group"] if given.get("group", NONE) != NONE and data.bags.groups is None else []
    for role in missing:
        columns = listing(as_repeated(role, given[role]))
        problem = f"{flag(role)}: {data.name} has no usable column {columns}"
        if scoring:
            raise DataError(f"{problem}.")
        warn(f"{problem}, and needs none.")
    idle = ("fold", "stratify", *(() if scoring else _ONLY_FOR_SCORING))
    for option in idle if schema.features and data.roles else ():  # else they mark a non-feature
        is_wanted = given.get("keep") or given.get("holdout") or schema.covariates.names
        may_be_kept = option == "labels" and is_wanted
        if option in given and option not in missing and not may_be_kept:
            warn_ignored_option(f"{flag(option)} has no effect here.")


def _for_fit(option: str, fact: str) -> MiltoolError:
    return MiltoolError(
        f"{flag(option)}: the model {fact}. Leave the option out, or give it to {command('fit')}."
    )
