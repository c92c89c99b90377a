"""The base classes of all estimators of bags, which define the contract that a method follows.

A base class implements scikit-learn's interface: `fit`, `predict` and the rest. It validates and
cleans the input, encodes the labels, tunes, and calls *hooks*, which are the private methods such
as `_fit` and `_scores` that a subclass writes.
"""
