import math

import numpy as np
from numpy.typing import NDArray

from demur.estimation.arrays import Weights
from demur.method.compiled import inlined


@inlined
def log_odds(n0: float, n1: float, offset: float) -> float:
    """What a rule adds for class 1: `offset`, or if that is NaN, the training set's log-odds."""
    return math.log(n1 / n0) if math.isnan(offset) else offset


@inlined
def list_wanted(weights: Weights, t: int, r: int, left_out: bool, wanted: NDArray[np.int64]) -> int:
    """Write the numbers of the points that need a class into `wanted`, and count them."""
    count = 0
    for i in range(len(wanted)):
        wanted[count] = i
        count += not left_out or weights[t, r, i] == 0
    return count
