"""A made-up classifier's answers, with errors that a gate can learn."""

import numpy as np
import pandas as pd


def answers(rows, classes=4, seed=0):
    """Probabilities that are calibrated, except at night, when the answer is mostly wrong."""
    random = np.random.default_rng(seed)
    proba = random.dirichlet(np.full(classes, 0.3), rows)
    truth = (proba.cumsum(axis=1) < random.random((rows, 1))).sum(axis=1)
    night = random.random(rows) < 0.2
    truth[night] = (truth[night] + 1) % classes
    noise = np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows))
    return proba, truth, pd.DataFrame({"shift": np.where(night, "night", "day"), "noise": noise})


def net_gain(utilities, proba, truth, rejected, weights=None):
    gains = utilities.gains(range(proba.shape[1]))[proba.argmax(axis=1), truth]
    return np.average(gains * rejected, weights=weights)
