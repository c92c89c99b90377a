"""Kernel classifiers of instances, under which a bag's score is that of its best instance."""
