"""Calibration tables, which map a raw estimate to the expected true error."""

import hashlib
import json
import math
from bisect import bisect_left

import numpy as np
from pydantic import BaseModel

from demur.errors import InputError
from demur.estimation.arrays import Floats, finite
from demur.estimation.values import Description, Estimate, Provenance, RawEstimate

_DECIMALS = 9


class Setting(BaseModel, frozen=True, extra="forbid"):
    """The conditions under which a calibration table is valid."""

    prior: Description
    n: int
    sampling: Description
    rule: Description
    estimator: Description

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.model_dump(), sort_keys=True).encode()).hexdigest()


class Bin(BaseModel, frozen=True, extra="forbid"):
    """The trials whose raw estimates were alike: how many, and what their true errors were."""

    size: int
    raw: float
    mean: float
    variance: float


class CalibrationTable(BaseModel, frozen=True, extra="forbid"):
    """Maps a raw estimate to the mean true error given that estimate, and its RMS.

    >>> from demur.estimation import calibrate_discrete
    >>> table = calibrate_discrete(n=20, bins=8, estimator="resubstitution")
    >>> table(0.1).estimate > 0.2  # Resubstitution is optimistic.
    True

    `setting` is what the table is valid for, and `cuts` divide the raw estimates into its `bins`.
    Store it with `model_dump_json()`, and read it with `CalibrationTable.model_validate_json`.
    """

    setting: Setting
    cuts: tuple[float, ...]
    bins: tuple[Bin, ...]

    @property
    def trials(self) -> int:
        return sum(row.size for row in self.bins)

    def __call__(self, raw: float | RawEstimate) -> Estimate:
        """Calibrate a number, or a result of `estimate_error` that has this table's setting."""
        if isinstance(raw, RawEstimate):
            _require_origin(self.setting, raw._origin)
            raw = raw.estimate
        value = finite(raw, "The raw estimate")
        if value.size != 1:
            raise InputError(f"A table calibrates one raw estimate at a time, not {value.size}.")
        row = self.bins[bisect_left(self.cuts, np.round(value, _DECIMALS).item())]
        return Estimate(row.mean, math.sqrt(row.variance))


def tabulate(setting: Setting, raw: Floats, true: Floats) -> CalibrationTable:
    """Bin M trials by raw estimate, at least √M to a bin, and never split equal estimates."""
    rounded = np.round(raw, _DECIMALS)
    values, repeats = np.unique(rounded, return_counts=True)
    starts = np.array(_bin_starts(np.cumsum(repeats).tolist()), dtype=np.int64)
    cuts = np.round((values[starts - 1] + values[starts]) / 2, _DECIMALS + 1)
    place = np.searchsorted(cuts, rounded)
    sizes = np.bincount(place)
    means = np.bincount(place, true) / sizes
    variances = np.bincount(place, (true - means[place]) ** 2) / sizes
    columns = (sizes, np.bincount(place, rounded) / sizes, means, variances)
    bins = [
        Bin(size=size, raw=centre, mean=mean, variance=variance)
        for size, centre, mean, variance in zip(*(c.tolist() for c in columns), strict=True)
    ]
    return CalibrationTable(setting=setting, cuts=tuple(cuts.tolist()), bins=tuple(bins))


def require_setting(own: Setting, wanted: Setting) -> None:
    """Refuse a table that was built for another setting."""
    differences = [
        f"{part} is {json.dumps(value)}, not {json.dumps(getattr(wanted, part))}"
        for part, value in own
        if value != getattr(wanted, part)
    ]
    if differences:
        raise _mismatch(differences)


def _require_origin(own: Setting, raw: Provenance) -> None:
    fixed = own.sampling["sizes"] is not None
    sampling = own.sampling | {"sizes": raw.sizes if fixed else None}
    made = {"n": sum(raw.sizes), "rule": raw.rule, "estimator": raw.estimator}
    require_setting(own, own.model_copy(update=made | {"sampling": sampling}))
    # A sample may leave some of the prior's bins empty, but has each of its features.
    binned = own.prior["model"] == "discrete"
    width = np.array(own.prior["alpha" if binned else "m"]).shape[1]
    if raw.width > width or (raw.width < width and not binned):
        unit = "bins" if binned else "features"
        raise _mismatch([f"number of {unit} is {width}, not {raw.width}"])


def _mismatch(differences: list[str]) -> InputError:
    return InputError(
        f"This calibration table does not match: its {'; its '.join(differences)}. "
        "Build a table for this setting."
    )


def _bin_starts(cumulative: list[int]) -> list[int]:
    """The distinct values at which a new bin starts, given how many trials are at or below each."""
    total = cumulative[-1]
    least = math.isqrt(total - 1) + 1
    starts: list[int] = []
    used = 0
    while True:
        last = bisect_left(cumulative, used + least)
        used = cumulative[last]
        if total - used < least:
            return starts
        starts.append(last + 1)
