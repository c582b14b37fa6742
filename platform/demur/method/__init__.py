"""Metaclassification itself: pure computation, with no I/O."""
