"""Small-sample studies of an error rate or a net gain."""
