"""Meta-estimators that add a step, such as tuning or calibration, around any bag method.

Users do not construct these classes. `specs/building.py` does so when a method's entry in a config
file has a key such as `calibrate`, `cutoff`, `select` or `max_bag_size`.
"""
