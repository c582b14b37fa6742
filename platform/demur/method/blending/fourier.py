"""Kernel ridge regression on random Fourier features (Rahimi and Recht, 2007)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from demur.method.arrays import Floats
from demur.method.blending.member import CrossFitted, Sample
from demur.method.classifiers.base import Predictor
from demur.method.classifiers.linear import Linear, softmax
from demur.method.compiled import row_kernel
from demur.method.folds import each_fold

_MOST_FREQUENCIES = 512
_FEWEST_FREQUENCIES = 32
# Each frequency belongs to a Gaussian kernel of its own width, so that no width need be chosen.
_GAMMAS = (0.15, 3.0)
_RIDGES = (0.03, 0.3, 3.0)
_SHARPNESS = 4.0


@dataclass(frozen=True, eq=False)
class FourierRidge(Predictor):
    """The `margins` read the cosine and the sine of each of a row's `phases`."""

    tag = "fourier-ridge"

    phases: Linear
    margins: Linear

    def proba(self, values: Floats) -> Floats:
        proba = self.margins.margins(_waves(self.phases.margins(values)))
        softmax(proba)
        return proba


def cross_fit_fourier_ridge(sample: Sample) -> CrossFitted:
    """Each fold's products are summed once, for all the fits. The ridge is chosen out of fold."""
    phases = _draw_phases(sample)
    roots = np.sqrt(sample.weights)[:, None]
    shares = np.bincount(sample.actual, sample.weights, sample.n_classes) / sample.weights.sum()
    targets = roots * (np.eye(sample.n_classes)[sample.actual] - shares)
    parts = []
    for done, held in enumerate(each_fold(sample.folds)):
        sample.progress(done, int(sample.folds.max()) + 1)
        waves = roots[held] * _waves(phases.margins(sample.columns[held]))
        parts.append((waves.T @ waves, waves.T @ targets[held]))
    gram, cross = (sum(each[1:], each[0]) for each in zip(*parts, strict=True))

    def solved(gram: Floats, cross: Floats, ridge: float) -> Floats:
        penalty = ridge * len(phases.intercepts) * max(1.0, sample.weights.mean())
        factor = cho_factor(gram + penalty * np.eye(len(gram)), overwrite_a=True)
        return np.ascontiguousarray(cho_solve(factor, cross))

    def predictor(weights: Floats) -> FourierRidge:
        return FourierRidge(phases, Linear(_SHARPNESS * weights, _SHARPNESS * shares))

    def error(weights: list[Floats]) -> float:
        """The squared error on the folds' own rows, less a constant."""
        pairs = zip(weights, parts, strict=True)
        return sum(float(np.vdot(w, own @ w - 2 * with_y)) for w, (own, with_y) in pairs)

    fits = {r: [solved(gram - own, cross - with_y, r) for own, with_y in parts] for r in _RIDGES}
    ridge = min(fits, key=lambda each: error(fits[each]))
    by_fold = [predictor(weights).proba for weights in fits[ridge]]
    return CrossFitted(list(by_fold), lambda: predictor(solved(gram, cross, ridge)))


def _draw_phases(sample: Sample) -> Linear:
    count = int(np.clip(len(sample) // 2, _FEWEST_FREQUENCIES, _MOST_FREQUENCIES))
    variance = sample.columns.var(axis=0).sum() or 1.0
    normal = np.random.default_rng(sample.seed).normal(size=(sample.columns.shape[1], count))
    return Linear(normal * np.sqrt(2 * np.geomspace(*_GAMMAS, count) / variance), np.zeros(count))


@row_kernel
def _waves(phases: Floats) -> Floats:
    waves = np.empty((len(phases), 2 * phases.shape[1]))
    for row in range(len(phases)):
        for column in range(phases.shape[1]):
            waves[row, 2 * column] = np.cos(phases[row, column])
            waves[row, 2 * column + 1] = np.sin(phases[row, column])
    return waves
