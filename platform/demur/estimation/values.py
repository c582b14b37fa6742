"""The names of the estimators, and the values that they return.

Callers hold these classes, so whatever only Demur does with them is a function, not a method.
"""

import math
from dataclasses import dataclass, field
from numbers import Integral
from typing import Literal, NamedTuple

from pydantic import JsonValue

from demur.errors import InputError

Description = dict[str, JsonValue]
"""One part of a calibration's setting, in a form that can be stored and compared."""

EstimatorName = Literal[
    "resubstitution",
    "leave-one-out",
    "cross-validation",
    "bootstrap-zero",
    "b632",
    "b632-plus",
    "bolstered",
]
ESTIMATORS: dict[EstimatorName, str] = {
    "resubstitution": "Resubstitution",
    "leave-one-out": "Leave-one-out",
    "cross-validation": "Cross-validation",
    "bootstrap-zero": "Bootstrap zero",
    "b632": ".632 bootstrap",
    "b632-plus": ".632+ bootstrap",
    "bolstered": "Bolstered resubstitution",
}


def whole(value: object, name: str, least: int, most: float = math.inf) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}; it must be a whole number, {least} or more.")
    if int(value) > most:
        raise InputError(f"{name} is {value:,}; it can be at most {most:,}.")
    return int(value)


@dataclass(frozen=True)
class Estimator:
    """A classical estimator with its settings. Neither kind of resampling is stratified.

    >>> Estimator("cross-validation", folds=10, repeats=1)
    Estimator(name='cross-validation', folds=10, repeats=1, resamples=100)

    `name` is "resubstitution", "leave-one-out", "bolstered", "cross-validation" (which takes
    `folds` and `repeats`), or "bootstrap-zero", "b632" or "b632-plus" (which take `resamples`).
    """

    name: str
    folds: int = 5
    repeats: int = 10
    resamples: int = 100

    def __post_init__(self) -> None:
        name = str(self.name).lower().replace("_", "-")
        if name not in ESTIMATORS:
            raise InputError(f"No estimator {self.name!r}. Choose from {', '.join(ESTIMATORS)}.")
        object.__setattr__(self, "name", name)
        for setting, least in (("folds", 2), ("repeats", 1), ("resamples", 1)):
            object.__setattr__(self, setting, whole(getattr(self, setting), setting, least))


def as_estimator(given: str | Estimator) -> Estimator:
    return given if isinstance(given, Estimator) else Estimator(str(given))


def describe_estimator(estimator: Estimator) -> Description:
    """The name, with only the settings that this estimator uses."""
    name = estimator.name
    if name == "cross-validation":
        return {"name": name, "folds": estimator.folds, "repeats": estimator.repeats}
    if name in ("bootstrap-zero", "b632", "b632-plus"):
        return {"name": name, "resamples": estimator.resamples}
    return {"name": name}


@dataclass(frozen=True)
class Estimate:
    """The mean of the true value given what was observed, and the RMS of the difference."""

    estimate: float
    rms: float

    def rms_of(self, other: float) -> float:
        """The RMS of another estimate that was made from the same observations."""
        return math.hypot(self.rms, self.estimate - other)


def as_gain(loss: Estimate) -> Estimate:
    return Estimate(0.0 - loss.estimate, loss.rms)


class Provenance(NamedTuple):
    """How a classical estimate was made, so that a table for another setting can refuse it."""

    sizes: list[int]
    width: int
    """The number of features; for the histogram rule, of bins that hold a case."""
    rule: Description
    estimator: Description


@dataclass(frozen=True)
class RawEstimate:
    """A classical estimate, which a `CalibrationTable` of the same setting calibrates."""

    estimate: float
    _origin: Provenance = field(repr=False)

    def __float__(self) -> float:
        return self.estimate
