"""Long work that a worker does with progress: claimed, shared among workers, and ended once."""
