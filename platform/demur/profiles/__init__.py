"""Profiles: a team's named and versioned utilities."""
