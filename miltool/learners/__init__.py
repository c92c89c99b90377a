"""Learners: estimators of single rows, which the multiple-instance methods are built around.

Most are classifiers that behave as WEKA's do. There is also one way to fit and call any learner,
ours or scikit-learn's.
"""
