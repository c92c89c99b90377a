"""CPU seconds per fold for each row of Tables 1 and 2, beside WEKA on the same folds.

    python -m benchmarks.rows [--table N] [--folds N] [--sets NAME...] [--rows LABEL...]

Both sides warm up first, but for WEKA's Table 2, where that would not show. No work is shared
between rows. A row's seconds are the mean over the data sets; `least` is the lowest ratio on any.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import miltool
from benchmarks.measuring import DATASETS, measure, prepare_weka
from miltool.experiments.config import load_experiment
from miltool.experiments.config_file import read_config
from miltool.experiments.evaluation import Job, JobData, run_job
from miltool.experiments.folds import Split, weka_folds

TABLE1 = {"MINB": "MINBposterior"}
TABLE1 |= {name: name for name in ("LR", "J48", "ADTree", "SVML", "SVMP", "SVMR")}
TABLE1["Vote"] = "Vote:LR+J48+SVML+SVMP+SVMR"
TABLE2 = {"MIOptimalBall": "MIOptimalBall"} | {
    f"{ours}_{tree}": f"{ours.replace('_', '')}:{wekas}"
    for ours in ("MIBoost", "boosted_MIWrapper", "boosted_MICCLLR")
    for tree, wekas in (("C4.5", "J48"), ("DS", "DS"))
}


def time_ours(method, data, folds):
    """Accuracy and seconds per fold."""
    y, cells = data.codes, []
    splits = [Split(1, 1, *pair) for pair in weka_folds(y, 10, 1)][:folds]
    for split in [splits[0], *splits]:
        start = time.process_time()
        outcome = run_job(JobData(data.bags, y, 2), Job("", "", split, {"": method}))[1][""]
        right = (np.array(outcome["scores"]) > 0) == y[split.test]
        cells.append([100 * right.mean(), time.process_time() - start])
    return np.mean(cells[1:], axis=0)


def compare(java, folder, table, folds, names, labels):
    rows = {1: TABLE1, 2: TABLE2}[table]
    rows = {label: rows[label] for label in rows if label in (labels or rows)}
    experiment = load_experiment(read_config(f"table{table}"))
    methods = {method.record.label: method.estimator for method in experiment.methods}
    warm_up = [TABLE1["Vote"], "ADTree"] if table == 1 else []
    wekas, ours = [], []
    for name in names:
        run = measure([*java, Path(folder, f"{name}.arff"), 1, folds, *warm_up, *rows.values()])
        wekas.append([line.split("\t")[2:4] for line in run.output.splitlines()[-len(rows) :]])
        data = miltool.load_dataset(name)
        ours.append([time_ours(methods[label], data, folds) for label in rows])
    by_row = (np.array(cells, dtype=float).transpose(1, 2, 0) for cells in (wekas, ours))
    for label, (their_accuracy, theirs), (accuracy, seconds) in zip(rows, *by_row, strict=True):
        print(
            f"| {label} | {folds} | {theirs.mean():.3f} | {seconds.mean():.3f} "
            f"| {theirs.sum() / seconds.sum():.1f} | {(theirs / seconds).min():.1f} "
            f"| {their_accuracy.mean():.1f} / {accuracy.mean():.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", type=int, choices=[1, 2])
    parser.add_argument("--folds", type=int, help="by default 5 for Table 1, and 1 for Table 2")
    parser.add_argument("--sets", nargs="+", choices=DATASETS, default=DATASETS)
    parser.add_argument("--rows", nargs="+", choices=[*TABLE1, *TABLE2])
    arguments = parser.parse_args()
    print("| row | folds | WEKA s | miltool s | ratio | least | accuracy |")
    print("|---|--:|--:|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as scratch:
        command = prepare_weka(scratch)
        for number in [arguments.table] if arguments.table else [1, 2]:
            n_folds = arguments.folds or {1: 5, 2: 1}[number]
            compare(command, scratch, number, n_folds, arguments.sets, arguments.rows)
