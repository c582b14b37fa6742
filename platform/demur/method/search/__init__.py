"""Searches over subsets of features, for classifiers and for gates. Start at `run.search`."""
