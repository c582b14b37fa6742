"""Results as a notebook shows them. They stay plain dicts, and add tables and drawings."""
