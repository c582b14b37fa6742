"""Experiments, their runs, and the models and searches that runs produce."""
