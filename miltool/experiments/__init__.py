"""Runs an experiment, which cross-validates some methods on some data sets.

`config` checks the experiment's settings, and `preparation` loads and splits each data set.
`runner` has the folds computed, or read from the store on disk that keeps finished folds. `scoring`
turns the folds' predictions into results, and `folder` saves the results.
"""
