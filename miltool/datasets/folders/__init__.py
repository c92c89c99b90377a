"""Reads a data set that has a file for each bag, such as the tile features of each slide.

A *file list*, the user's table of bag ids and labels, and a pattern such as "h5/{slide_id}.h5" name
the files (`patterns`). They are read once and stacked into a *pack*, one array in the cache folder
(`packing`), which is then used in place as a table of instances (`reading`).
"""
