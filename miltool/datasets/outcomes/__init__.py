"""Reads what is to be predicted: classes, targets, times and events, and the instances' labels."""
