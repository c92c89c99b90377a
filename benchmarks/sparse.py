"""The time and the peak memory of each command on a sparse .h5ad file of 100,000 cells.

    python -m benchmarks.sparse

The file has 40 donors and 2,000 genes, of which a cell has a tenth. The memory is the resident set
of one process, which includes whatever is mapped of the 0.8 GB pack. It needs anndata.
"""

import tempfile
from contextlib import chdir

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import sparse

from benchmarks.measuring import MILTOOL, measure

DATA = "cells.h5ad --bag donor --label status"
COMMANDS = (
    f"info {DATA}",
    f"fit {DATA} -o cells.model",
    "predict cells.model cells.h5ad",
    "explain cells.model cells.h5ad",
    f"compare {DATA} --populations type --folds 5 --repeats 1 --jobs 1",
)


def write_cells(path, n_cells, n_genes):
    import anndata

    rng = np.random.default_rng(0)
    sizes = np.diff(np.linspace(0, n_cells, 11).astype(int))
    blocks = (rng.poisson(0.105, (size, n_genes)) for size in sizes)
    X = sparse.vstack([sparse.csr_matrix(block, dtype=float) for block in blocks])
    donor = rng.integers(40, size=n_cells)
    obs = {"donor": donor, "status": donor % 2, "type": rng.integers(8, size=n_cells)}
    anndata.AnnData(X, pd.DataFrame(obs).rename(index="cell{}".format)).write_h5ad(path)


def print_table(n_cells=100_000, n_genes=2000, commands=COMMANDS):
    with tempfile.TemporaryDirectory() as folder:
        # In another process, as a child's peak memory starts from its parent's.
        Parallel(2)([delayed(write_cells)(f"{folder}/cells.h5ad", n_cells, n_genes)])
        with chdir(folder):
            for command in commands:
                done = measure([*MILTOOL, *command.split()], one_core=True, MILTOOL_CACHE=folder)
                print(f"{command.split()[0]:8} {done.seconds:6.1f} s {done.peak_mb / 1e3:5.2f} GB")


if __name__ == "__main__":
    print_table()
