"""The kinds of gate. Every module here is imported, and a kind registers itself by its `name`."""
