"""Reading files and frames into a `Dataset`, writing one, and the catalogue of named data sets.

Start at `loading`, which calls the other modules in order.
"""
