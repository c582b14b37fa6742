"""What the client takes from a notebook, and how its results show themselves there."""
