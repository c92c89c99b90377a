"""Loading ARFF beside SciPy, and large CSV files of several shapes beside pandas.

python -m benchmarks.loading [--repeats N]

Seconds are processor time, the best of N runs. Memory is the peak that tracemalloc sees in a
run of its own.
"""

import argparse
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import arff

from miltool import Bags, MiltoolWarning, load_dataset
from miltool.datasets.dataset import Dataset
from miltool.datasets.writers import to_arff, to_csv


def repeated(data: Dataset, times: int) -> Dataset:
    instances, sizes = np.tile(data.bags.instances, (times, 1)), np.tile(data.bags.sizes, times)
    ids = tuple(map(str, range(len(sizes))))
    bags = Bags(instances, sizes, data.bags.features)
    return Dataset(data.name, bags, ids, data.classes, np.tile(data.codes, times))


def measure(load: Callable[[Path], object], path: Path, repeats: int) -> tuple[float, float]:
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        load(path)
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(seconds), peak / 2**20


def made_up(n_rows: int, n_features: int) -> pd.DataFrame:
    """Bags of twenty, with words for ids and labels."""
    rng, bag = np.random.default_rng(0), np.arange(n_rows) // 20
    values = pd.DataFrame(rng.normal(size=(n_rows, n_features))).add_prefix("f")
    about = pd.DataFrame({"bag": np.char.add("b", bag.astype(str)), "label": "no"})
    about.loc[bag % 2 == 1, "label"] = "yes"
    return about.join(values)


def write_files(folder: Path) -> None:
    musk2 = load_dataset("musk2")
    (folder / "musk2.arff").write_text(to_arff(musk2))
    (folder / "musk2x10.csv").write_text(to_csv(repeated(musk2, 10)))
    made_up(40_000, 100).to_csv(folder / "40000x100-17-digits.csv", index=False)
    made_up(500_000, 10).round(4).to_csv(folder / "500000x10.csv", index=False)
    made_up(4_000, 1_024).round(4).to_csv(folder / "4000x1024.csv", index=False)


def compare(folder: Path, repeats: int) -> None:
    print("| file | MiB | beside | its seconds | miltool's | ratio | its peak MiB | miltool's |")
    print("|---|---:|---|---:|---:|---:|---:|---:|")
    for path in sorted(folder.iterdir()):
        rival = pd.read_csv if path.suffix == ".csv" else arff.loadarff
        (theirs, their_peak), (ours, our_peak) = (
            measure(load, path, repeats) for load in (rival, load_dataset)
        )
        print(
            f"| {path.name} | {path.stat().st_size / 2**20:.0f} | {rival.__name__} | {theirs:.2f} "
            f"| {ours:.2f} | {ours / theirs:.2f} | {their_peak:.0f} | {our_peak:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    warnings.simplefilter("ignore", MiltoolWarning)  # ten times musk2 is mostly copies
    with tempfile.TemporaryDirectory() as scratch:
        repeats = parser.parse_args().repeats
        write_files(Path(scratch))
        compare(Path(scratch), repeats)
