"""Checks a freshly read data set for *ambiguities*: doubts that only the user can settle.

Examples are an unclear positive class, a column that may hold patients' ids, and a feature that
seems to leak the label. Each check yields messages, and each message names the option that settles
it. Training stops on any of them, while `miltool info` lists them as its "questions". No check
changes the data, and none looks at the label of a bag in the test set.
"""

from miltool.core.errors import warn
from miltool.datasets.checks import ids, leaks, missing_codes, outcome, tables
from miltool.datasets.dataset import Dataset
from miltool.datasets.options import Options
from miltool.datasets.roles import Roles


def find_ambiguities(dataset: Dataset, roles: Roles, options: Options) -> list[str]:
    """Run the checks, and return their messages.

    For a fitted model's new data (`options.expected`), and while the bag ids themselves are in
    doubt, only the tables and the bag ids are checked. `roles` has the table's columns by what they
    are used for. The positive class counts as chosen if the user named it, or if the file declares
    the order of the label's `categories`. `training_classes` omits any class that only held-out
    bags have.

    The checks look for bags that a file declares but lacks (`check_absent_bags`), columns that
    differ between the data and the metadata (`check_conflicts`), instances' labels that suggest
    swapped classes (`check_instance_truth`), a survival time used as an ordinary target
    (`check_censoring`), and numbers that stand for missing values (`check_missing_codes`).
    """
    if options.expected:  # the model has settled the positive class, so this is only a warning
        for message in outcome.check_instance_truth(dataset, roles):
            warn(message)
    messages = [*tables.check_absent_bags(roles, options), *tables.check_conflicts(roles, options)]
    bag_id_messages = list(ids.check_bag_ids(dataset, roles, options))
    if bag_id_messages or options.expected:
        return messages + bag_id_messages
    label = roles.column("label")
    is_chosen = options.roles.positive is not None or not label or label.categories is not None
    return [
        *messages,
        *outcome.check_classes(dataset.training_classes, is_positive_chosen=is_chosen),
        *outcome.check_instance_truth(dataset, roles),
        *outcome.check_censoring(roles),
        *missing_codes.check_missing_codes(dataset, roles),
        *ids.check_groups(dataset, roles, options),
        *leaks.check_leaks(dataset, roles),
    ]
