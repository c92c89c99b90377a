"""Make up a single-cell study for the manual's guide. It needs anndata.

There are 40 donors with 300 cells each. The ill donors have altered monocytes. Most ill donors were
also run in the second batch, which happens to alter B cells.
"""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd

N_DONORS, N_CELLS, N_FEATURES = 40, 300, 12
SHARES = {"T cell": 0.4, "B cell": 0.25, "monocyte": 0.15, "NK cell": 0.15, "dendritic": 0.05}


def make_cells(rng):
    donor = np.repeat(np.arange(N_DONORS), N_CELLS)
    kind = rng.choice(len(SHARES), len(donor), p=list(SHARES.values()))
    cell_type = np.array(list(SHARES))[kind]
    is_ill = donor % 2 == 1
    is_second_batch = is_ill != (donor % 7 == 0)

    centres = 2 * rng.normal(size=(len(SHARES), N_FEATURES))
    X = rng.normal(centres[kind] + rng.normal(0, 0.1, (N_DONORS, N_FEATURES))[donor])
    X[is_ill & (cell_type == "monocyte"), :3] += 1.5
    X[is_second_batch & (cell_type == "B cell"), 3:6] += 1.5

    obs = {
        "donor": [f"d{number}" for number in donor],
        "cell_type": cell_type,
        "status": np.where(is_ill, "ill", "healthy"),
        "batch": np.where(is_second_batch, 2, 1),
        "cohort": np.where(donor < N_DONORS // 2, "A", "B"),
    }
    cells = anndata.AnnData(X, obs=pd.DataFrame(obs, index=[f"cell{n}" for n in range(len(X))]))
    # The first two principal components stand in for a UMAP.
    centred = X - X.mean(axis=0)
    cells.obsm["X_umap"] = centred @ np.linalg.svd(centred, full_matrices=False).Vh[:2].T
    return cells


if __name__ == "__main__":
    if Path("cells.h5ad").exists():
        raise SystemExit("cells.h5ad is already here. Use it, or run this in an empty folder.")
    make_cells(np.random.default_rng(0)).write_h5ad("cells.h5ad")
    print(f"Wrote cells.h5ad, with {N_DONORS * N_CELLS:,} cells of {N_DONORS} donors.")
