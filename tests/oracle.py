"""Runs WEKA as a black box, for tests to compare with."""

import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

JAR = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))

needs_weka = pytest.mark.skipif(
    not (JAR.is_file() and shutil.which("javac")),
    reason="needs a JDK and WEKA 3.6 (set WEKA_JAR if it is not Debian's)",
)


def weka_proba(jobs):
    """WEKA's class probabilities for each job, from one Java process.

    A job is (command, train, y, weights, test): `command` is a class name under weka.classifiers
    and its options, such as "trees.J48 -M 2"; `train` and `test` are 2-D arrays, or lists of them
    for bags; y is 0/1; weights may be None.
    """
    jobs = list(jobs)  # which keeps their data alive, so that no `id` is used twice
    with tempfile.TemporaryDirectory() as folder:
        lines = []
        for command, train, y, weights, test in jobs:
            # Jobs on the very same objects share their files, which are slow to write and to read.
            stem = "-".join(str(id(data)) for data in (train, y, weights, test))
            paths = [Path(folder, f"{stem}-{part}.arff") for part in ("train", "test")]
            if not paths[0].exists():
                n_ids = len(train) + len(test)
                paths[0].write_text(_arff(train, y, weights, 0, n_ids))
                paths[1].write_text(_arff(test, np.zeros(len(test), int), None, len(train), n_ids))
            lines.append(f"{paths[0]}\t{paths[1]}\tweka.classifiers.{command}\n")
        answers = Path(folder, "answers")
        class_path = f"{JAR}{os.pathsep}{_compiled_oracle().name}"
        program = ["java", "-XX:+UseSerialGC", "-cp", class_path, "Oracle", answers]
        done = subprocess.run(program, input="".join(lines), text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
        return [
            np.array(line.split(), float).reshape(-1, 2)
            for line in answers.read_text().splitlines()
        ]


@cache
def _compiled_oracle():
    """Return a temporary directory with Oracle.class, which lasts as long as this process."""
    folder, source = tempfile.TemporaryDirectory(), Path(__file__).with_name("Oracle.java")
    quick_start = "-J-XX:TieredStopAtLevel=1"
    subprocess.run(["javac", quick_start, "-cp", JAR, "-d", folder.name, source], check=True)
    return folder


def _arff(items, y, weights, first_id, n_ids):
    are_bags = np.ndim(items[0]) == 2
    header = [f"@attribute x{column} numeric" for column in range(np.shape(items[0])[-1])]
    if are_bags:
        ids = ",".join(f"b{number}" for number in range(n_ids))
        header = [f"@attribute id {{{ids}}}", "@attribute bag relational", *header, "@end bag"]
    rows = []
    for number, (item, label) in enumerate(zip(items, y, strict=True)):
        values = "\\n".join(",".join(map(repr, row)) for row in np.atleast_2d(item).tolist())
        row = f'b{first_id + number},"{values}",{label}' if are_bags else f"{values},{label}"
        rows.append(row if weights is None else f"{row},{{{float(weights[number])!r}}}")
    return "\n".join(["@relation r", *header, "@attribute class {0,1}", "@data", *rows, ""])
