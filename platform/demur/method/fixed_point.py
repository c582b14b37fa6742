"""The integers that naive Bayes adds up, in a search and in a prediction alike.

Sums of integers are exact, so neither order, threads nor CPU can change an answer. A term is an
int16; add terms up as int32 or wider.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

SCALE = 256
"""Steps in one nat, at both levels."""

GATE_CLIP = 8 * SCALE - 1
"""The most that one metafeature can say for or against rejecting."""

CLASSIFIER_CLIP = 16 * SCALE - 1
"""The most that one feature can say against a class. Eight such terms fit an int16."""

OFFSET_CLIP = 2**29
"""Bounds cuts and priors: beyond any sum of terms, yet with room for one in an int32."""


def gate_terms(log_ratios: ArrayLike) -> NDArray[np.int16]:
    """Terms for log P(bin | WRONG) − log P(bin | RIGHT)."""
    steps = np.rint(np.asarray(log_ratios, dtype=np.float64) * SCALE)
    return np.asarray(np.clip(steps, -GATE_CLIP, GATE_CLIP), dtype=np.int16)


def gate_cuts(log_odds: ArrayLike) -> NDArray[np.int32]:
    """Cuts that a sum of terms exceeds just when it is above `log_odds`, which may be infinite."""
    steps = np.floor(np.asarray(log_odds, dtype=np.float64) * SCALE)
    return np.asarray(np.clip(steps, -OFFSET_CLIP, OFFSET_CLIP), dtype=np.int32)


def classifier_terms(log_likelihoods: ArrayLike) -> NDArray[np.int16]:
    """Terms for log P(bin | class), classes on the last axis. The likeliest class gets 0."""
    return _below_the_best(log_likelihoods, CLASSIFIER_CLIP).astype(np.int16)


def classifier_priors(log_priors: ArrayLike) -> NDArray[np.int32]:
    """Offsets for log P(class), classes on the last axis. A class at −inf never wins."""
    return _below_the_best(log_priors, OFFSET_CLIP).astype(np.int32)


def _below_the_best(logs: ArrayLike, clip: int) -> NDArray[np.float64]:
    finite = np.maximum(np.asarray(logs, dtype=np.float64), -float(OFFSET_CLIP))
    steps = np.rint((finite - finite.max(axis=-1, keepdims=True)) * SCALE)
    return np.asarray(np.maximum(steps, -clip))
