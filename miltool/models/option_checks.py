"""Check the reading options that a user passes along with new data for a fitted model.

An option that contradicts how the model was trained is refused, and one that has no effect gets a
warning. `schema` is what the model knows of its training data, and `options` are the user's.

The schema has the `task`, the `classes`, the `features` (None if they had no names), and the
`covariates` that the model needs, which are values of a whole bag such as a patient's age. The
`OUTCOME_OPTIONS` name the columns to predict, and `NONE` is the value "none", for no such column.
`data.roles` maps such options to the columns that were read for them. `as_tuple(option, value)`
gives an option's value as a tuple, and `flag` spells an option as the user writes it.
"""

from miltool.core import errors
from miltool.core.errors import DataError, MiltoolError, flag, quoted_list, warn
from miltool.datasets.catalogue import CATALOGUE
from miltool.datasets.dataset import Dataset
from miltool.datasets.options import NONE, OUTCOME_OPTIONS, as_tuple
from miltool.datasets.outcomes.classes import find_class
from miltool.models.schema import OptionDict, Schema

_ONLY_FOR_SCORING = (
    "populations",
    *("labels", "threshold", "instance_labels", "group"),
    *("stratify", "subgroup", "unrelated"),
)


def requested_class_index(
    schema: Schema, positive: str | None, allow_multiclass: bool
) -> int | None:
    """Return the index in `schema.classes` of the class that `positive` names, if it is given.

    `allow_multiclass` says whether the caller can single out one of more than two classes. If it
    cannot, naming a class of such a model is an error.
    """
    if positive is None:
        return None
    if not schema.classes:
        noun = schema.task.prediction_noun
        raise MiltoolError(f"{flag('positive')} is for classes, but the model predicts {noun}.")
    if (code := find_class(positive, schema.classes)) is None:
        hint = errors.did_you_mean(positive, schema.classes)
        raise MiltoolError(f"the model has no class '{positive}' ({flag('positive')}). {hint}")
    if len(schema.classes) > 2 and not allow_multiclass:
        raise _conflict_error("positive", f"tells {len(schema.classes)} classes apart")
    return code


def drop_unused_covariates(
    schema: Schema, trained_with: list[str], options: OptionDict
) -> OptionDict:
    """Drop the option `covariates` if it names the training covariates, and the model needs none.

    `trained_with` names the training covariates. A model whose fit gave them no weight needs none,
    but naming them is no mistake.
    """
    if schema.covariates.names or _named_covariates(options) != {*map(str.casefold, trained_with)}:
        return options
    return {name: value for name, value in options.items() if name != "covariates"}


def check_no_conflicts(schema: Schema, options: OptionDict) -> None:
    """Raise if an option would change the model's task, its covariates or its features.

    `use` names columns that must be features, `ignore` columns that must not, and `nominal` columns
    that hold categories.
    """
    if "threshold" in options and not schema.classes:
        raise _conflict_error("threshold", f"predicts {schema.task.prediction_noun}, not classes")
    covariates, needed = _named_covariates(options) - {NONE}, schema.covariates.names
    if covariates and covariates != {*map(str.casefold, needed)}:
        raise _conflict_error("covariates", f"was trained with {quoted_list(needed) or 'none'}")
    features = {feature.name.casefold(): feature for feature in schema.features or ()}
    for column in map(str, as_tuple("use", options.get("use"))):
        is_name = "*" not in column and not column.isdigit()  # not a pattern or a position
        if features and is_name and column.casefold() not in features:
            raise _conflict_error("use", f"was trained without '{column}'")
    inputs = {feature.name.casefold(): feature for feature in schema.covariates.features} | features
    for option in options.keys() & {"ignore", "nominal"}:
        for column in as_tuple(option, options[option]):
            feature = (inputs if option == "nominal" else features).get(str(column).casefold())
            if feature and (option == "ignore" or not feature.categories):
                raise _conflict_error(option, f"was trained with '{feature.name}' as it is")


def check_options_applied(
    schema: Schema, options: OptionDict, data: Dataset, for_scoring: bool
) -> None:
    """Report the options that had no effect on `data`, which was read with them.

    `for_scoring` says that the predictions will be compared with true outcomes. A named column that
    was not found is then an error, and otherwise a warning.

    `CATALOGUE` lists the benchmark data sets that are known by name. The option `instance_truth`
    names the column of the instances' labels. `keep` names columns to copy to the output, and
    `holdout` and `where` those that choose bags; all may be in the metadata table.
    """
    not_found = []
    if data.roles and data.name not in CATALOGUE:  # it was read from a table of the user's
        for option in (*OUTCOME_OPTIONS, "instance_truth"):
            column = str(as_tuple(option, options.get(option, NONE))[0])
            was_read = data.roles.get(option, "").casefold() == column.strip().casefold()
            if column != NONE and not column.isdigit() and not was_read:
                not_found.append(option)
    if options.get("group", NONE) != NONE and data.bags.groups is None:
        not_found.append("group")
    for option in not_found:
        columns = quoted_list(as_tuple(option, options[option]))
        problem = f"{flag(option)}: {data.name} has no usable column {columns}"
        if for_scoring:
            raise DataError(f"{problem}.")
        warn(f"{problem}, and needs none.")
    if not (schema.features and data.roles):
        return  # where features go by position, an option serves to keep its column out of them
    needs_metadata = schema.covariates.names or any(map(options.get, ("keep", "holdout", "where")))
    for option in ("fold", *(() if for_scoring else _ONLY_FOR_SCORING)):
        is_used = option == "labels" and needs_metadata  # `labels` names the metadata table
        if option in options and option not in not_found and not is_used:
            errors.warn_ignored_option(f"{flag(option)} has no effect here.")


def _named_covariates(options: OptionDict) -> set[str]:
    return {str(name).casefold() for name in as_tuple("", options.get("covariates"))}


def _conflict_error(option: str, reason: str) -> MiltoolError:
    hint = f"Leave the option out, or give it to {errors.as_command('fit')}."
    return MiltoolError(f"{flag(option)}: the model {reason}. {hint}")
