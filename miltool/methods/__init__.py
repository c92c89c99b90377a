"""The built-in multiple-instance methods, for classification, regression and survival.

A method is a scikit-learn estimator whose samples are bags of instances. `specs/builtin.py` gives
each method the name by which configs and commands refer to it.
"""
