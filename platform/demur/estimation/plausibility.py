"""Whether a sample looks like those that a prior produces: prior predictive checks."""

from dataclasses import dataclass

import numpy as np

from demur.estimation.arrays import Floats, Samples
from demur.estimation.populations import DiscreteModel, PriorModel

RARE = 0.01
"""A trait is a surprise if less than this share of the prior's samples show it as strongly."""

_DRAWS, _BATCH = 2_000, 100
_APART = "the classes are further apart"
_ALIKE = "the classes are more alike"


@dataclass(frozen=True)
class Surprise:
    """A trait, worded as a comparison, and the share of the prior's samples that match it."""

    trait: str
    share: float


def surprises(sample: Samples, model: PriorModel, rng: np.random.Generator) -> list[Surprise]:
    """The traits of a two-class sample that are rare among the prior's, at these class sizes."""

    def traits(samples: Samples) -> dict[str, Floats]:
        if isinstance(model, DiscreteModel):
            return _discrete_traits(samples, model.alpha.shape[1])
        return _gaussian_traits(samples)

    observed = traits(sample)
    matches = dict.fromkeys(observed, 0)
    labels = np.tile(sample.y, (_BATCH, 1))
    for _ in range(_DRAWS // _BATCH):
        for trait, values in traits(model.draw(labels, rng).samples).items():
            matches[trait] += int((values >= observed[trait] - 1e-9).sum())
    shares = {trait: (count + 1) / (_DRAWS + 1) for trait, count in matches.items()}
    return [Surprise(trait, share) for trait, share in shares.items() if share < RARE]


def _discrete_traits(samples: Samples, bins: int) -> dict[str, Floats]:
    counts = samples.counts(bins)
    shares = counts / np.maximum(counts.sum(axis=2, keepdims=True), 1)
    difference = np.abs(shares[:, 0] - shares[:, 1]).sum(axis=1)
    return {
        _APART: difference,
        _ALIKE: -difference,
        "the cases crowd into fewer bins": (counts.sum(axis=1) ** 2).sum(axis=1),
    }


def _gaussian_traits(samples: Samples) -> dict[str, Floats]:
    member = (samples.y[..., None] == np.arange(2)).astype(np.float64)
    sizes = member.sum(axis=1)
    means = member.mT @ samples.X / sizes[..., None]
    residuals = samples.X - member @ means
    # The small ridge serves a feature that is constant within each class.
    pooled = residuals.mT @ residuals / samples.n + 1e-9 * np.eye(samples.X.shape[2])
    whiten = np.linalg.inv(np.linalg.cholesky(pooled)).mT
    white = residuals @ whiten
    distance = (((means[:, :1] - means[:, 1:]) @ whiten) ** 2).sum(axis=(1, 2))
    radii = (white * white).sum(axis=2, keepdims=True)
    spreads = (member * radii).sum(axis=1) / sizes
    relative = radii / np.maximum(member @ spreads[..., None], 1e-9)
    total = samples.X.mT @ samples.X / (samples.n - 1)
    return {
        _APART: distance,
        _ALIKE: -distance,
        "the classes differ more in spread": -spreads.min(axis=1) / (spreads.max(axis=1) + 1e-9),
        "outliers are more extreme": (relative * relative).mean(axis=(1, 2)),
        "the features are more skewed": ((white * radii).mean(axis=1) ** 2).sum(axis=1),
        "the features are more correlated": -np.linalg.det(total).round(6),
    }
