"""The pages. Each module that has a `blueprint` is registered; a view only calls services."""
