"""What every other package builds on: bags, labels, folds, metrics, errors and limits.

`tasks` describes classification, regression and survival analysis, and `contract` has the base
classes of all estimators. Nothing here imports from the rest of miltool.
"""
