"""The pages and the HTTP API. Each subject has a package; the modules beside them are shared."""
