"""One function for each use case, with its transaction, permission check and audit event."""
