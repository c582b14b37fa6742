"""Retraining a deployment: a cause, a snapshot, a run, and the challenger's promotion."""
