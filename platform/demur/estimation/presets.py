"""Ready-made priors, which differ in how easily they expect the classes to be told apart.

None favours a class or a direction, so a study can apply one to features that were scaled without
looking at the labels.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from demur.estimation.gaussian import GaussianPrior

PresetName = Literal["sceptical", "open", "confident"]

COVARIANCE_CASES = 5
"""How many cases the belief that features are uncorrelated and equally spread is worth."""


@dataclass(frozen=True)
class Preset:
    """`distance` is the RMS Mahalanobis distance of the class means; `alpha` is a bin's weight."""

    title: str
    belief: str
    distance: float
    alpha: float

    def gaussian(self, features: int) -> GaussianPrior:
        """For features of mean 0 and variance 1 over both classes together."""
        # The gap between the means takes up part of that variance, and leaves the rest.
        within = 1 / (1 + self.distance**2 / (4 * features))
        return GaussianPrior(
            m=np.zeros((2, features)),
            nu=2 * features / self.distance**2,
            S=COVARIANCE_CASES * within,
            kappa=features + 1 + COVARIANCE_CASES,
        )


PRESETS: dict[PresetName, Preset] = {
    "sceptical": Preset(
        "Sceptical",
        "The features probably say little about the class, so a good-looking fit is mostly luck.",
        distance=1,
        alpha=4,
    ),
    "open": Preset(
        "Open-minded",
        "The features may say little or much about the class; the classes probably overlap.",
        distance=2,
        alpha=1,
    ),
    "confident": Preset(
        "Confident",
        "The features probably tell the classes well apart, as earlier work has shown.",
        distance=4,
        alpha=0.25,
    ),
}
