"""Validated requests, shared by the forms, the API and the command line."""
