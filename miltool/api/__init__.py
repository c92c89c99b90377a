"""The public functions above the estimators, with `Model` and `Results`, which they return.

Each command of the command line calls one of these functions.
"""
