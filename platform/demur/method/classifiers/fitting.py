"""Fitting by scikit-learn, so that the result does not depend on the number of threads."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController


@contextmanager
def reproducibly() -> Iterator[None]:
    """Use one thread, since threads reorder float sums. Stopping at `max_iter` is intended."""
    with _thread_pools().limit(limits=1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
