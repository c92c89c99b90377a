"""Two workers beside one, on Table 1 from an empty store.

    python -m benchmarks.workers

Two separate one-worker runs at once show what the machine allows: its cores may be hyperthreads.
Last, loky's pool takes the place of miltool's workers, on Table 1 and on a run of a few folds.
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from benchmarks.measuring import MILTOOL, measure

ON_LOKY = """
from concurrent.futures import as_completed
from joblib.externals.loky import ProcessPoolExecutor
from miltool.cli import main
from miltool.experiments.computing.workers import Workers

def keep(materials):
    from miltool.experiments import evaluation
    evaluation.materials = materials

def do(job):
    from miltool.experiments import evaluation
    return evaluation.do_job(evaluation.materials[job.dataset], job)

def run(self, jobs, materials):
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with ProcessPoolExecutor(2, initializer=keep, initargs=[materials], env=threads) as pool:
        for future in as_completed([pool.submit(do, job) for job in jobs]):
            yield future.result()

Workers.__enter__, Workers.run = lambda self: self, run
main()
"""


def seconds(jobs, *options, miltool=MILTOOL):
    with tempfile.TemporaryDirectory() as out:
        command = [*miltool, "run", "table1", "--strict", "--jobs", jobs, "--out", out]
        return measure([*command, *options]).seconds


if __name__ == "__main__":
    seconds(1, "--repeats", 1)  # so that neither side compiles
    one, two = seconds(1), seconds(2)
    print(f"One worker: {one:.1f} s. Two: {two:.1f} s, {one / two:.2f} times as fast.", flush=True)
    with ThreadPoolExecutor() as pool:
        both = max(pool.map(seconds, [1, 1]))
    print(f"Two separate runs at once: {both:.1f} s, {2 * one / both:.2f} times the work a second.")
    runs = {"Table 1": [], "Ten folds": ["--repeats", 1, "--dataset", "musk1"]}
    for name, options in runs.items():
        ways = MILTOOL, [sys.executable, "-c", ON_LOKY]
        ours, theirs = (min(seconds(2, *options, miltool=way) for _ in range(3)) for way in ways)
        print(f"{name}, best of 3: {ours:.1f} s, and {theirs:.1f} s on loky's pool.", flush=True)
