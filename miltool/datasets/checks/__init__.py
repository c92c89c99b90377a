"""Looks at training data for what only the user can settle. Each question names its answer."""

from miltool.core.errors import warn
from miltool.datasets.checks import codes, ids, leaks, outcome, tables
from miltool.datasets.dataset import Dataset
from miltool.datasets.options import Options
from miltool.datasets.roles import Roles


def questions(dataset: Dataset, roles: Roles, options: Options) -> list[str]:
    """List what a command that trains must stop on. No held-out label has a say."""
    for doubt in outcome.about_instance_truth(dataset, roles) if options.expected else ():
        warn(doubt)  # the model has settled the positive class
    of_tables = [*tables.about_absent_bags(roles, options), *tables.about_namesakes(roles, options)]
    if (unclear := list(ids.about_bags(dataset, roles, options))) or options.expected:
        return of_tables + unclear
    label = roles.one("label")
    is_chosen = options.roles.positive is not None or not label or label.categories is not None
    return [
        *of_tables,
        *outcome.about_classes(dataset._trained_classes, is_chosen),
        *outcome.about_instance_truth(dataset, roles),
        *outcome.about_censoring(roles),
        *codes.about_codes(dataset, roles),
        *ids.about_groups(dataset, roles, options),
        *leaks.about_features(dataset, roles),
    ]
