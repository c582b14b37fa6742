"""Working out a study's estimates, with calibration tables that are found or built."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from demur.dataset import Dataset
from demur.estimation.calibration import Design, Simulation
from demur.estimation.classical import Estimates
from demur.estimation.discrete import bayesian_discrete, histogram_rule
from demur.estimation.gaussian import belief_of
from demur.estimation.plausibility import surprises
from demur.estimation.populations import DiscreteModel, GaussianModel
from demur.estimation.posterior import error_moments
from demur.estimation.presets import PRESETS, PresetName
from demur.estimation.rules import Histogram
from demur.estimation.table import CalibrationTable, Setting, require_setting
from demur.estimation.values import ESTIMATORS, Estimate, Estimator, EstimatorName, as_gain
from demur.experiment.study import report, wording
from demur.experiment.study.cases import StudySample, prepare
from demur.experiment.study.spec import StudySpec

_TABLE_SEED = 0  # A table serves many studies, so no study's seed may shape it.


class Tables(Protocol):
    """Where calibration tables are kept between studies."""

    def find(self, setting: Setting, trials: int) -> CalibrationTable | None: ...

    def keep(self, table: CalibrationTable) -> None: ...


def run_study(dataset: Dataset, spec: StudySpec, tables: Tables) -> report.StudyReport:
    """Every estimator under the chosen prior, and the main one under each preset."""
    cases = prepare(dataset, spec)
    spec = cases.spec
    assert spec.estimator is not None
    names = [n for n in ESTIMATORS if n != "bolstered" or not isinstance(cases.rule, Histogram)]
    estimates = Estimates(cases.sample, cases.rule, cases.loss, (spec.seed,))
    raw = {name: estimates.of(Estimator(name)).item() for name in names}

    found, built = _tables(cases, spec.prior, names, tables)
    results = [_result(cases, name, raw[name], found[name], name in built) for name in names]
    priors = {
        preset: _under_prior(
            cases,
            preset,
            raw[spec.estimator],
            _tables(cases, preset, [spec.estimator], tables)[0][spec.estimator],
        )
        for preset in PRESETS
    }
    prior = priors[spec.prior]
    return report.StudyReport(
        spec=spec,
        quantity=cases.quantity,
        summary=wording.summary(cases, prior),
        rows=cases.sample.n,
        classes=dict(zip(cases.classes, cases.sample.sizes[0].tolist(), strict=True)),
        bayesian=prior.bayesian,
        estimators=results,
        prior=prior,
        assumptions=wording.assumptions(cases),
        sensitivity=list(priors.values()),
        notes=[*cases.notes, wording.track_record(cases)],
        warnings=wording.warnings(cases, prior, list(priors.values()), results),
    )


def _model(cases: StudySample, preset: PresetName) -> DiscreteModel | GaussianModel:
    if isinstance(cases.rule, Histogram):
        return DiscreteModel(np.full((2, cases.rule.bins), float(PRESETS[preset].alpha)))
    return GaussianModel(PRESETS[preset].gaussian(cases.sample.X.shape[2]), cases.scaling)


def _tables(
    cases: StudySample, preset: PresetName, names: Sequence[EstimatorName], tables: Tables
) -> tuple[dict[EstimatorName, CalibrationTable], list[EstimatorName]]:
    """The table of each estimator, and which of them had to be built.

    Trials have the sample's own class sizes, and class probabilities from the posterior that those
    sizes give. A calibrated estimate is thus given the class sizes as well as the raw estimate.
    """
    design = Design.of(cases.sample.sizes[0].tolist(), cases.shares)
    simulation = Simulation(_model(cases, preset), design, cases.rule, cases.loss)
    trials, found = cases.spec.trials, {}
    assert trials is not None
    for name in names:
        setting = simulation.setting(Estimator(name))
        if table := tables.find(setting, trials):
            require_setting(table.setting, setting)
            found[name] = table
    if missing := [name for name in names if name not in found]:
        stage = f"Calibrating under the {PRESETS[preset].title.lower()} prior"
        built = simulation.tables([Estimator(name) for name in missing], trials, _TABLE_SEED, stage)
        for name, table in zip(missing, built, strict=True):
            tables.keep(table)
            found[name] = table
    return found, missing


def _result(
    cases: StudySample, name: EstimatorName, raw: float, table: CalibrationTable, built: bool
) -> report.EstimatorResult:
    calibrated = table(raw)
    points = [
        (_figure(cases, Estimate(row.raw, 0)), _figure(cases, table(row.raw))) for row in table.bins
    ]
    curve = [report.CurvePoint(raw=x.estimate, calibrated=y.estimate, rms=y.rms) for x, y in points]
    return report.EstimatorResult(
        estimator=name,
        title=wording.estimator_title(cases, name),
        raw=_figure(cases, Estimate(raw, calibrated.rms_of(raw))),
        calibrated=_calibrated(cases, calibrated),
        curve=sorted(curve, key=lambda point: point.raw),
        table=table.setting.digest,
        reused=not built,
    )


def _under_prior(
    cases: StudySample, preset: PresetName, raw: float, table: CalibrationTable
) -> report.PriorResult:
    model, rng = _model(cases, preset), np.random.default_rng(cases.spec.seed)
    if isinstance(model, DiscreteModel):
        counts = cases.sample.counts(model.alpha.shape[1])[0]
        c = cases.shares.values if cases.shares.known else None
        bayesian = bayesian_discrete(counts, c=c, alpha=model.alpha, loss=cases.loss)
    else:
        posterior = belief_of(model.prior).given(cases.sample)
        bayesian = cases.shares.estimate(*error_moments(posterior, cases.rule, cases.sample, rng))
    doubts = [wording.surprise(found) for found in surprises(cases.sample, model, rng)]
    return report.PriorResult(
        name=preset,
        title=PRESETS[preset].title,
        belief=PRESETS[preset].belief,
        parameters=table.setting.prior,
        expected=_figure(cases, _overall(table)),
        calibrated=_calibrated(cases, table(raw)),
        bayesian=_figure(cases, bayesian),
        surprises=[*doubts, wording.OFF_THE_TABLE] if _off_the_table(raw, table) else doubts,
    )


def _off_the_table(raw: float, table: CalibrationTable) -> bool:
    """Whether taking the end bin for `raw` ignores a difference larger than the stated RMS."""
    beyond = max(table.bins[0].raw - raw, raw - table.bins[-1].raw)
    return round(beyond, 6) > table(raw).rms


def _overall(table: CalibrationTable) -> Estimate:
    """The mean and spread of the true loss over all trials, whatever their raw estimates."""
    mean = sum(row.size * row.mean for row in table.bins) / table.trials
    squares = sum(row.size * (row.variance + (row.mean - mean) ** 2) for row in table.bins)
    return Estimate(mean, math.sqrt(squares / table.trials))


def _calibrated(cases: StudySample, loss: Estimate) -> report.Figure:
    """The calibrated estimate; exactly 0 for a gate that changes nothing."""
    if cases.quantity == "net gain":
        assert isinstance(cases.rule, Histogram)
        rejects = histogram_rule(cases.sample.counts(cases.rule.bins)[0], cases.loss)
        if not np.any(cases.loss[rejects.astype(np.intp)]):
            return report.Figure(estimate=0, rms=0)
    return _figure(cases, loss)


def _figure(cases: StudySample, loss: Estimate) -> report.Figure:
    shown = as_gain(loss) if cases.quantity == "net gain" else loss
    return report.Figure(estimate=shown.estimate, rms=shown.rms)
