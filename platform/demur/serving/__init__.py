"""Serving: deployed models, their predictions and labels, and their realised figures."""
