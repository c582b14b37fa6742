"""Queue tasks, each a thin call of a service."""
