"""Scaling features as the preset priors assume, without looking at any label."""

from typing import Literal

import numpy as np

from demur.estimation.arrays import Floats

Scaling = Literal["none", "standardised", "whitened"]


def scaling_of(X: Floats, scaling: Scaling) -> tuple[Floats, Floats]:
    """For `X[sample]`, the centre and the matrix that give `(X - centre) @ matrix`.

    Standardised features have mean 0 and variance 1 over all rows; whitened ones are also
    uncorrelated.
    """
    centre = X.mean(axis=1, keepdims=True)
    matrix = np.eye(X.shape[2]) / X.std(axis=1, keepdims=True, ddof=1)
    if scaling == "whitened":
        standard = (X - centre) @ matrix
        root = np.linalg.cholesky(standard.mT @ standard / (X.shape[1] - 1))
        matrix = matrix @ np.linalg.inv(root).mT
    return centre, matrix
