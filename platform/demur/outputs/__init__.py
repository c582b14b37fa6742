"""The outputs of a team's own model: their shapes, how they are found, and how they are read."""
