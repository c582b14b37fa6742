from typing import Literal

from demur.estimation.presets import PresetName
from demur.estimation.values import Description, EstimatorName
from demur.experiment.report import Part
from demur.experiment.study.spec import StudySpec


class Figure(Part):
    """An estimate, and the root-mean-square of its difference from the truth, under a prior."""

    estimate: float
    rms: float


class CurvePoint(Part):
    """One bin of a calibration table, at the mean of its raw estimates."""

    raw: float
    calibrated: float
    rms: float


class EstimatorResult(Part):
    """One estimator's result. Both RMS values are conditional on the raw estimate."""

    estimator: EstimatorName
    title: str
    raw: Figure
    calibrated: Figure
    curve: list[CurvePoint]
    table: str
    reused: bool


class PriorResult(Part):
    """The answer under one preset, what it expected beforehand, and what surprised it."""

    name: PresetName
    title: str
    belief: str
    parameters: Description
    expected: Figure
    calibrated: Figure
    bayesian: Figure
    surprises: list[str]


class StudyReport(Part):
    """`spec` has every default filled in. `sensitivity` holds each preset, the chosen one too."""

    spec: StudySpec
    quantity: Literal["error", "net gain"]
    summary: str
    rows: int
    classes: dict[str, int]
    bayesian: Figure
    estimators: list[EstimatorResult]
    prior: PriorResult
    assumptions: list[str]
    sensitivity: list[PriorResult]
    notes: list[str]
    warnings: list[str]

    @property
    def gains_nothing(self) -> bool:
        """Whether the gate changes nothing, so that its net gain is known and needs no estimate."""
        return self.quantity == "net gain" and self.bayesian.estimate == self.bayesian.rms == 0
