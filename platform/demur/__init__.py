"""Demur learns when a classifier's answer should be rejected, and what that is worth."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from demur.client import Client
    from demur.library import evaluate
    from demur.method.classifiers.histogram_nb import HistogramNB
    from demur.method.gate import Gate
    from demur.method.gated import GatedClassifier
    from demur.method.metafeatures import metafeatures
    from demur.method.utilities import Utilities

__all__ = [
    "Client",
    "Gate",
    "GatedClassifier",
    "HistogramNB",
    "Utilities",
    "evaluate",
    "metafeatures",
]

# Loaded on first use, so that the command line starts without scikit-learn or Numba.
_MODULES = {
    "Client": "demur.client",
    "Gate": "demur.method.gate",
    "GatedClassifier": "demur.method.gated",
    "HistogramNB": "demur.method.classifiers.histogram_nb",
    "Utilities": "demur.method.utilities",
    "evaluate": "demur.library",
    "metafeatures": "demur.method.metafeatures",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'demur' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
