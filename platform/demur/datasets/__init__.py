"""Uploaded files, and the versions of the tables that they become."""
