"""The queue of rejected cases and spot checks, which reviewers answer one at a time."""
