"""A gate on the gate: it may overrule a rejection, and the original answer then stands."""

import numpy as np
from numpy.typing import NDArray

from demur.method.arrays import Flags, Floats
from demur.method.decision import above_cut, as_probabilities
from demur.method.gate import Gate
from demur.method.utilities import Utilities

FEWEST_REJECTIONS = 10
"""With fewer training rejections than this, there is nothing for a second level to learn."""


def fit_second_level(
    utilities: Utilities,
    scores: Floats,
    wrong: Flags,
    *,
    folds: NDArray[np.int8],
    weights: Floats | None = None,
    random_state: int = 0,
) -> Gate | None:
    """Learn which rejections to overrule, from the gate's out-of-fold `scores`.

    A rejection is right if the classifier was `wrong`. Only rejections can be overruled, so only
    they train the second level. Returns None if there are too few, or all lie in one fold.
    """
    rejected = above_cut(scores)
    if rejected.sum() < FEWEST_REJECTIONS or np.ptp(folds[rejected]) == 0:
        return None
    return Gate(utilities, random_state=random_state).fit(
        as_probabilities(scores[rejected]),
        wrong[rejected].astype(np.int64),
        sample_weight=None if weights is None else weights[rejected],
        cv=folds[rejected],
    )
