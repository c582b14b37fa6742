"""What all stored things share: lists, versions of a name, tags, notes and archiving."""
