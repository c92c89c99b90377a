"""The high-level public functions, such as `fit`, and the `Model` and `Results` they return.

Each command of the command line calls one of these functions.
"""
