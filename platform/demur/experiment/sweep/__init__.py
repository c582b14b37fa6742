"""Sweeps: many settings of one experiment over repeated splits, and what their runs show."""
