"""Where folds are computed and kept: a process pool, a Dask cluster, and the store on disk."""
