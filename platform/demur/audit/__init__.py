"""Reading the audit log, checking the record against it, and replaying runs."""
