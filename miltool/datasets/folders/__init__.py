"""Reads a data set that has a file for each bag, such as the tile features of each slide.

The module `patterns` finds the files from the *file list*, which is the user's table of bag ids and
labels, and from a pattern such as "h5/{slide_id}.h5". `packing` reads the files once and stacks
them into a *pack*, one array in the cache folder. `reading` then presents the pack as a table of
instances, without copying it.
"""
