"""The process that runs the subjects' jobs."""
