"""Meta-estimators that add a step, such as tuning or calibration, around any bag method.

Users do not construct them. `specs/building.py` does, for the keys of a spec (a method as a config
file writes it) such as `calibrate`, `cutoff`, `select` and `max_bag_size`.
"""
