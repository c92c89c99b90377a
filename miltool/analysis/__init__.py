"""Statistics on the results of experiments: ranks, intervals, tests and published scores.

Most modules start from a `ScoreTable` (`table.py`), which holds one metric for methods by data
sets. A *cell* is one method on one data set. Nothing here formats output; `reporting` does that.
"""
