"""Sweeps: many runs that are submitted, followed, cancelled and ranked together."""
