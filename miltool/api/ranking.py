"""`load_results` and `rank`, which make `Results` of saved runs and of tables of scores.

A *run* is one experiment of methods on data sets, which `RunResults` reads from its folder. A
*source* is a run, a CSV file or a data frame, and gives a table of scores for each metric.
`with_direction` settles whether lower scores are better in a table. `find_sources` gives the runs'
folders or the CSV files at a path, and `run_of` the `RunResults` behind a `Results`.
`RankedSources` names the sources, and notes which run is the latest, or which two runs are to be
tested against each other. In the examples, "minb", "mind", "miles" and "dd" are names of methods.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from miltool.analysis.direction import with_direction
from miltool.analysis.sources import find_sources, load_tables
from miltool.api.results import Results, baseline_label, check_alpha, run_of
from miltool.core.errors import DataError, flag, warn_ignored_option
from miltool.experiments.results import RunResults
from miltool.reporting.runs import RankedSources


def load_results(folder: str | Path) -> Results:
    """Open the results that a run wrote to a folder.

    Parameters
    ----------
    folder : str or Path
        The folder of one run, such as "results/compare".

    Returns
    -------
    results : Results

    Examples
    --------
    >>> import miltool
    >>> bags = [[[centre + step / 10], [centre]] for centre in (0, 5) for step in range(4)]
    >>> labels = [0] * 4 + [1] * 4
    >>> miltool.compare((bags, labels), "minb", folds=2, repeats=1, jobs=1).save("toy")
    >>> miltool.load_results("toy").folds["accuracy"].tolist()
    [100.0, 100.0]
    """
    runs = [source for source in find_sources(Path(folder)) if source.is_dir()]
    if len(runs) != 1:
        choices = f" Name one of {', '.join(map(str, runs))}." if runs else ""
        raise DataError(f"{folder} is not the folder of one run.{choices}")
    return Results(RunResults.load(runs[0]))


def rank(
    *sources: Any,
    metric: str | Sequence[str] = (),
    baseline: str | None = None,
    alpha: float = 0.05,
    lower_is_better: bool = False,
    transpose: bool = False,
    encoding: str | None = None,
    decimal: str | None = None,
    higher_is_better: bool = False,
) -> Results:
    """Rank methods and test whether they differ, as `miltool rank` does.

    Parameters
    ----------
    *sources : str, Path, Results, DataFrame, or lists of those
        The scores to rank. Each source is a run (its folder or its `Results`), a folder that
        contains several runs, or a table of scores. A table has either one row per method and one
        column per data set, or one row per score.

        If you give two runs, the second is tested against the first wherever both ran the same
        method on the same bags and folds. One overall verdict then says whether the change between
        the runs helped.
    metric : str or list of str, default=()
        The metrics to rank by. For a table with one row per score, give the names of its columns.
        By default the first metric is used.
    baseline : str, default=None
        The label of the method that every other method is tested against.
    alpha : float, default=0.05
        The significance level of the tests.
    lower_is_better : bool, default=False
        If True, lower scores rank higher. Use this for a table of errors, losses or times if the
        table's name does not reveal that lower is better.
    transpose : bool, default=False
        If True, the rows are the data sets and the columns are the methods. This applies to reading
        a table of scores, and to printing the tables of runs.
    encoding : str, default=None
        The encoding of a CSV file. None means UTF-8.
    decimal : {".", ","}, default=None
        The decimal mark of a CSV file. It is needed only if it cannot be detected.
    higher_is_better : bool, default=False
        If True, higher scores rank higher. Use this if the table's name wrongly suggests that it
        contains errors.

    Returns
    -------
    results : Results
        Printing this object shows the ranking. Its methods `ranks`, `tests` and `diagram` give the
        details.

    Examples
    --------
    >>> import miltool
    >>> import pandas as pd
    >>> accuracy = {"musk": [90, 85, 70], "fox": [60, 62, 55], "tiger": [84, 80, 75]}
    >>> scores = pd.DataFrame(accuracy, index=["mind", "miles", "dd"])
    >>> miltool.rank(scores).ranks().round(2).to_dict()
    {'mind': 1.33, 'miles': 1.67, 'dd': 3.0}
    """
    arguments = [item for entry in sources for item in (entry if type(entry) is list else [entry])]
    resolved: list[Any] = []  # with a folder of runs replaced by each run in it
    for source in arguments:
        if isinstance(source, Results | pd.DataFrame):
            resolved.append(run_of(source) if isinstance(source, Results) else source)
        else:
            resolved += find_sources(Path(source))
    if not resolved:
        raise DataError("there is nothing to rank. Name a results folder or a CSV file.")
    metrics = [metric] if isinstance(metric, str) else metric or ()
    tables_by_source = []
    for source in resolved:
        loaded = load_tables(source, metrics, encoding, decimal, transpose)
        oriented = [with_direction(table, lower_is_better, higher_is_better) for table in loaded]
        tables_by_source.append(oriented)
    tables = [table for source_tables in tables_by_source for table in source_tables]
    csv_files = [source for source in resolved if isinstance(source, Path) and source.is_file()]
    for name, value in {"encoding": encoding, "decimal": decimal}.items():
        if value and not csv_files:
            warn_ignored_option(f"{flag(name)} has no effect here: it is for CSV files.")
    check_alpha(alpha)
    baseline = baseline_label(tables, baseline)  # the full label of that method's row
    ranked = RankedSources.from_inputs(len(arguments), resolved, tables_by_source, baseline)
    prints_transposed = transpose and all(table.results for table in tables)
    return Results(tables, None, csv_files, baseline, alpha, ranked, prints_transposed)
