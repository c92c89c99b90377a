"""`auto`, the default method: a fixed ensemble of cheap models, blended by out-of-fold scores.

`estimators.py` has the public classes, and `blending.py` combines the models' scores. The other
modules have the models themselves, called members. docs/reference/auto.md describes it.
"""
