"""Runs an experiment, which cross-validates some methods on some data sets.

`config` checks its settings, `preparation` loads and splits each data set, `runner` has the folds
computed or read from the store, `scoring` turns them into results, and `folder` saves those.
"""
