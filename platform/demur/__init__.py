"""Demur learns when a classifier's answer should be rejected, and what that is worth."""

import lazy_loader

# The names in __init__.pyi load on first use, since scikit-learn and Numba are slow to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
