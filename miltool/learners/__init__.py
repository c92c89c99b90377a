"""Learners: estimators of single rows, which the multiple-instance methods are built around.

Most are classifiers that behave as WEKA's do. The module `fitting` fits and calls any learner in a
uniform way, whether it is miltool's or scikit-learn's.
"""
