"""The default classifier's members, and how their answers are pooled."""
