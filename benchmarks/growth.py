"""How each default method's cost grows with the bags, their size, the features and the classes.

    python -m benchmarks.growth [--tasks TASK...] [--methods NAME...] [--along AXIS...]
    python -m benchmarks.growth --targets

A cell is the CPU seconds to fit and then predict generated bags, on one core in a process of its
own. From 200 bags of 5 instances, 10 features and 2 classes, one axis grows 10 and 100 times; the
classes are tried on 1,000 bags. `--targets` tries many bags and many classes.
To time another version, run this file from its checkout with `PYTHONPATH=.`.
"""

import argparse
import json
import sys
import time
import warnings

import numpy as np

import miltool
from benchmarks.measuring import measure

FOR_EVERY_TASK = ["auto", "mind", "set_kernel", "statistics", "linear_probe"]
DEFAULTS = {
    "classification": [*FOR_EVERY_TASK, "miccllr", "miwrapper", "milr"],
    "regression": [*FOR_EVERY_TASK, "miwrapper"],
    "survival": FOR_EVERY_TASK,
}
START = {"bags": 200, "instances": 5, "features": 10, "classes": 2}
TARGETS = [
    *(("miccllr", {"bags": count, "instances": 3}) for count in (2_000, 20_000, 200_000)),
    *(("auto", {"bags": 500, "instances": 10, "features": 20, "classes": n}) for n in (2, 50)),
    ("auto", {"bags": 20_000, "instances": 3}),
]


def generated(task, bags, instances, features, classes):
    """Noise, with one instance of each bag moved towards its class's own place."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(bags, instances, features)), np.arange(bags) % classes
    places = rng.normal(size=(classes, features))
    X[:, 0] += 2 * (places / np.linalg.norm(places, axis=1, keepdims=True))[y]
    if task == "regression":
        y = y + rng.normal(size=bags)
    if task == "survival":
        y = np.rec.fromarrays(
            [rng.random(bags) < 0.6, rng.exponential(np.exp(-y))], names="event,time"
        )
    return miltool.Bags(X.reshape(-1, features), [instances] * bags), y


def time_one(task, name, sizes):
    warnings.simplefilter("ignore")
    for shape in (START | {"bags": 700}, sizes):  # the first loads the compiled code
        (bags, y), start = generated(task, **shape), time.process_time()
        method = miltool.make_method(name, *[task] * (task != "classification"))
        method.fit(bags, y)
        fitted = time.process_time()
        method.predict(bags)
    print(fitted - start, time.process_time() - fitted)


def measured(task, name, sizes):
    """The seconds to fit and to predict, and the peak of the whole process in MB."""
    one = json.dumps([task, name, START | sizes])
    run = measure([sys.executable, __file__, "--one", one], one_core=True, PYTHONPATH=".")
    return *map(float, run.output.split()[-2:]), run.peak_mb


def print_targets():
    print("| method | size | fit s | predict s | peak MB |\n|---|---|--:|--:|--:|")
    for name, sizes in TARGETS:
        cells = "{:.3f} | {:.3f} | {:.0f}".format(*measured("classification", name, sizes))
        print(f"| {name} | {sizes} | {cells} |", flush=True)


def print_growth(task, name, axis):
    more = {"bags": 1000} if axis == "classes" else {}
    runs = [measured(task, name, more | {axis: START[axis] * times}) for times in (1, 10, 100)]
    cells = " | ".join(f"{fit + predict:.2f}" for fit, predict, _ in runs)
    print(f"| {task} | {name} | {axis} | {cells} | {runs[-1][2]:.0f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=DEFAULTS, default=list(DEFAULTS))
    parser.add_argument("--methods", nargs="+")
    parser.add_argument("--along", nargs="+", choices=START, default=list(START))
    parser.add_argument("--targets", action="store_true")
    parser.add_argument("--one", type=json.loads, help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if asked.one:
        time_one(*asked.one)
    elif asked.targets:
        print_targets()
    else:
        print("| task | method | along | 1× s | 10× s | 100× s | 100× MB |")
        print("|---|---|---|--:|--:|--:|--:|")
        for task in asked.tasks:
            for name in asked.methods or DEFAULTS[task]:
                for axis in asked.along:
                    if axis != "classes" or task == "classification":
                        print_growth(task, name, axis)
