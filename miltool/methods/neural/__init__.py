"""Neural networks of bags: the built-in attention network, and a user's own PyTorch module.

Only `training`, `module_training` and `optimiser` import PyTorch, and they are imported on demand.
"""
