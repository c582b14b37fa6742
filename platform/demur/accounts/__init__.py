"""People, teams, and their ways of signing in."""
