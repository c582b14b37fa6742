"""Platt scaling, which says what probability a raw score stands for."""

import numpy as np
import pandas as pd

from demur.outputs.classes import label_positions
from demur.outputs.shape import Floats, Outputs


def calibrated(
    outputs: Outputs, frame: pd.DataFrame, labels: "pd.Series[str]", weights: Floats | None = None
) -> Outputs:
    """The outputs with a calibration that fits these rows, if their scores are raw."""
    if not outputs.raw:
        return outputs
    from sklearn.linear_model import LogisticRegression  # Slow to import, and seldom needed.

    scores = frame[outputs.scores[0]].to_numpy(np.float64)
    truth = label_positions(labels, outputs.classes)
    if outputs.positive:
        happened = truth == outputs.classes.index(outputs.positive)
    else:
        happened = truth == outputs.positions(outputs.named[0], frame[outputs.named[0]])
    centre, spread = float(np.median(scores)), float(scores.std()) or 1.0
    # One row of each outcome at the centre keeps the fit defined, whatever the labels are.
    standard = np.append((scores - centre) / spread, [0, 0])[:, None]
    weights = None if weights is None else np.append(weights, [1, 1])
    fit = LogisticRegression().fit(standard, np.append(happened, [False, True]), weights)
    slope = fit.coef_.item() / spread
    return Outputs(
        **dict(outputs) | {"calibration": (slope, fit.intercept_.item() - slope * centre)}
    )
