"""Watching a deployment: expected figures, drift, alerts, and challengers in shadow."""
