"""The estimators' RMS against reference values, and how fast calibration tables are built.

python -m benchmarks.estimation [--trials N] [--only rms|speed]
"""

import argparse
import sys

import numpy as np
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from benchmarks import plain_calibration
from benchmarks.timing import Figure, report, side_by_side
from demur.estimation import Estimator, GaussianPrior
from demur.estimation.arrays import loss_table
from demur.estimation.calibration import Design, Simulation
from demur.estimation.discrete import linear_moments
from demur.estimation.gaussian import belief_of
from demur.estimation.populations import DiscreteModel, GaussianModel
from demur.estimation.posterior import plane_moments
from demur.estimation.rules import Discriminant, Histogram
from demur.estimation.shares import Shares

ERRORS, HALF = loss_table(None, 2), Shares.of(0.5)
PRIOR = GaussianPrior([[0, 0], [1, 1]], nu=4, S=3, kappa=6)
SETTINGS = {
    "discrete": Simulation(
        DiscreteModel(np.ones((2, 8))), Design.of(20, HALF), Histogram(8, ERRORS), ERRORS
    ),
    "Gaussian": Simulation(
        GaussianModel(PRIOR), Design.of((15, 15), HALF), Discriminant(0.0), ERRORS
    ),
}

# From an independent simulation of 100,000 trials: RMS and its standard error, in units of 0.0001.
RAW_AND_CALIBRATED = {
    "discrete": {
        "resubstitution": ((1728, 2.5), (762, 1.6)),
        "leave-one-out": ((1520, 3.5), (802, 1.7)),
        "cross-validation": ((1338, 3.0), (795, 1.7)),
        "bootstrap-zero": ((1206, 2.6), (792, 1.7)),
        "b632": ((1089, 2.4), (781, 1.7)),
        "b632-plus": ((1184, 2.5), (791, 1.7)),
    },
    "Gaussian": {
        "resubstitution": ((735, 1.7), (609, 1.6)),
        "leave-one-out": ((753, 2.3), (601, 1.5)),
        "cross-validation": ((710, 1.9), (578, 1.5)),
        "bootstrap-zero": ((702, 1.8), (562, 1.4)),
        "b632": ((664, 1.6), (569, 1.5)),
        "b632-plus": ((682, 1.7), (566, 1.4)),
        "bolstered": ((577, 1.4), (549, 1.4)),
    },
}
BAYESIAN_AND_CONSTANT = {"discrete": ((723, 1.6), (889, 1.8)), "Gaussian": ((493, 1.2), (999, 2.5))}


def bayesian(simulation, samples):
    rule = simulation.rule
    if isinstance(rule, Histogram):
        bins = np.tile(np.arange(float(rule.bins))[:, None], (len(samples.y), 1, 1))
        costs = ERRORS[rule.predict(samples, bins)].mT
        moments = linear_moments(samples.counts(rule.bins) + 1, costs)
    else:
        moments = plane_moments(belief_of(PRIOR).given(samples), rule.planes(samples))
    return HALF.combine(*moments)[0]


def differences(setting, trials):
    """Each estimate's differences from the true error on fresh trials, with its reference RMS."""
    simulation, references = SETTINGS[setting], RAW_AND_CALIBRATED[setting]
    estimators = [Estimator(name) for name in references]
    tables = simulation.tables(estimators, trials, seed=1)
    true, mmse, *raws = np.concatenate(
        [
            [batch.true, bayesian(simulation, batch.samples), *batch.raw]
            for batch in simulation.run(estimators, trials, seed=2)
        ],
        axis=1,
    )
    for name, table, raw in zip(references, tables, raws, strict=True):
        yield f"{name}, raw", raw - true, references[name][0]
        calibrated = np.array([table(value).estimate for value in raw])
        yield f"{name}, calibrated", calibrated - true, references[name][1]
    yield "Bayesian", mmse - true, BAYESIAN_AND_CONSTANT[setting][0]
    yield "always the mean true error", true.mean() - true, BAYESIAN_AND_CONSTANT[setting][1]


def accuracy(trials):
    table = Table("Setting", "Estimate", "Bias", "RMS", "Reference", "Gap in standard errors")
    for setting in SETTINGS:
        gaps = []
        for name, errors, (reference, its_error) in differences(setting, trials):
            rms = np.sqrt(np.mean(errors**2))
            own_error = np.std(errors**2) / (2 * rms * np.sqrt(trials))
            gaps.append(abs(rms - reference / 1e4) / np.hypot(own_error, its_error / 1e4))
            cells = (f"{errors.mean():+.4f}", f"{rms:.4f}", f"{reference / 1e4:.4f}")
            table.add_row(setting, name, *cells, f"{gaps[-1]:.1f}")
        yield Figure(f"{setting}: largest gap, in standard errors", max(gaps), 4, at_most=True)
    Console(width=140).print(table)


def speed():
    for setting, simulation in SETTINGS.items():
        for name in RAW_AND_CALIBRATED[setting]:
            if not name.startswith("b632"):  # These share the refits of bootstrap-zero.
                yield ratio(setting, simulation, name)


def ratio(setting, simulation, name, trials=10_000):
    plain_trials = 300 if name in ("resubstitution", "bolstered") else 30
    estimators = [Estimator(name)]
    simulation.tables(estimators, 10, seed=0)  # Compiles.
    fast, plain = side_by_side(
        lambda: simulation.tables(estimators, trials, seed=0),
        lambda: plain_calibration.trials(setting, name, plain_trials),
    )
    fast, plain = 1e6 * fast / trials, 1e6 * plain / plain_trials
    detail = f"{fast:.2f} against {plain:,.0f} microseconds a trial"
    return Figure(f"{setting}, {name}: times the plain loop", plain / fast, 50, detail)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100_000)
    parser.add_argument("--only", choices=["rms", "speed"])
    arguments = parser.parse_args()
    with threadpool_limits(1):
        figures = [] if arguments.only == "speed" else list(accuracy(arguments.trials))
        figures += [] if arguments.only == "rms" else speed()
    return report("Error estimation, on one thread", figures)


if __name__ == "__main__":
    sys.exit(main())
