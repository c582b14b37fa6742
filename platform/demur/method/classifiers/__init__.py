"""Demur's own classifiers, and the plain-array models that they share with the learned gates."""
