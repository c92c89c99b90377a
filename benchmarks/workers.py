"""Times two workers beside one, on Table 1 from an empty store and on a run of ten folds.

    python -m benchmarks.workers

Two separate one-worker runs at once show what the machine allows: its cores may be hyperthreads.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor

from benchmarks.measuring import MILTOOL, measure


def seconds(jobs, *options):
    with tempfile.TemporaryDirectory() as out:
        command = [*MILTOOL, "run", "table1", "--strict", "--jobs", jobs, "--out", out]
        return measure([*command, *options]).seconds


if __name__ == "__main__":
    seconds(1, "--repeats", 1)  # so that neither side compiles
    one, two = seconds(1), seconds(2)
    print(f"One worker: {one:.1f} s. Two: {two:.1f} s, {one / two:.2f} times as fast.", flush=True)
    with ThreadPoolExecutor() as pool:
        both = max(pool.map(seconds, [1, 1]))
    print(f"Two separate runs at once: {both:.1f} s, {2 * one / both:.2f} times the work a second.")
    ten_folds = "--repeats", 1, "--dataset", "musk1"
    one, two = (min(seconds(jobs, *ten_folds) for _ in range(3)) for jobs in (1, 2))
    print(f"Ten folds, best of 3: {one:.1f} s with one worker, and {two:.1f} s with two.")
