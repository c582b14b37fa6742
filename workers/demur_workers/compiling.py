"""Compiles the kernels on another core, so that a new installation's first run need not wait."""

import multiprocessing

import numpy as np

from demur import AutoClassifier, Gate
from demur.method.compiled import is_cached
from demur.method.gates.columns import column_values


def compile_aside() -> None:
    """Call this before any thread starts. The fork ends by itself, or with this process."""
    if not is_cached(column_values):
        multiprocessing.get_context("fork").Process(target=compile_kernels, daemon=True).start()


def compile_kernels() -> None:
    """The gate's come first, since a run that starts now compiles its classifier's by itself."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 4)), np.arange(200) % 3
    Gate().fit(random.dirichlet(np.ones(3), size=200), y, X)
    AutoClassifier().fit(X, y).predict_proba(X)
