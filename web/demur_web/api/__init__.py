"""`/api/v1`. Each module that has a `blueprint` is registered; a route only calls services."""
