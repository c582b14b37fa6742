"""What the compared runs are made from."""

import numpy as np

from demur.method.utilities import Utilities
from tests.support.data import blobs

SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"
REFINED = Utilities(
    1, 0.5, 0, 0.7, {("reject", "ash", "ash"): 0.1, ("accept", "ash", "cedar"): 0.4}
)
COSTS = {"tp": 0, "fn": 30, "fp": 200, "tn": 20, "currency": "EUR"}


def weighted_groups():
    rng = np.random.default_rng(0)
    frame = blobs().assign(weight=rng.uniform(0.2, 3, 400).round(2), plot=np.arange(400) % 40)
    return frame[[*frame.columns.drop("label"), "label"]]
