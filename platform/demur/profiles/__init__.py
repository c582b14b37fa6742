"""Versions of what each outcome is worth to a team."""
