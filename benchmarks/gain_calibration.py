"""How far each estimate of a gate's net gain is from the held-out gain, on few real rows.

python -m benchmarks.gain_calibration FOLDER [FOLDER ...] [--subsamples N]

Each CSV file has a column `label`. Half of a table of features fits a naive Bayes, whose answers on
the other half are the cases; a table of probabilities (`p_<class>`) gives its cases as they are.
A gate on the highest probability is fitted on 40 or 100 cases, and scored on all the others.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from demur import HistogramNB
from demur.estimation import estimate_error, estimate_gain
from demur.estimation.gain import gate_loss, quantile_bins
from demur.estimation.presets import PRESETS
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.method.utilities import DEFAULT_UTILITIES
from demur.settings import load_settings

SIZES = (40, 100)
LEAST_HELD_OUT = 200
LOSS = gate_loss(DEFAULT_UTILITIES)


def datasets(folders):
    for path in (path for folder in folders for path in sorted(folder.glob("*.csv"))):
        yield path.stem, read_dataset(path, ReadingSpec(label="label"), load_settings()).dataset


def cases(dataset, rng):
    """Each case's highest probability, and whether its answer is wrong."""
    frame = dataset.frame
    if outputs := dataset.outputs:
        proba, classes = outputs.read(frame).probabilities, np.array(outputs.classes)
    else:
        train, frame = (frame.iloc[rows] for rows in np.array_split(rng.permutation(len(frame)), 2))
        model = HistogramNB().fit(train[dataset.features], train[dataset.label])
        proba, classes = model.predict_proba(frame[dataset.features]), model.classes_
    return proba.max(axis=1), classes[proba.argmax(axis=1)] != frame[dataset.label].to_numpy()


def compare(values, wrong, n, rng):
    """For one subsample, each estimate with the RMS that it states, and the held-out gain."""
    seen, unseen = np.split(rng.permutation(len(values)), [n])
    gains = {
        name: estimate_gain(values[seen], wrong[seen], DEFAULT_UTILITIES, alpha=preset.alpha)
        for name, preset in PRESETS.items()
    }
    gate = gains["open"]
    held_out = -np.mean(LOSS[1, wrong[unseen].astype(int)] * gate.rejects(values[unseen]))
    bins = quantile_bins(values[seen], 4)[1]
    validated = estimate_error(bins, wrong[seen], "histogram", "cross-validation", loss=LOSS)
    yield "in-sample", gate.in_sample, np.nan, held_out
    yield "cross-validation", -validated.estimate, np.nan, held_out
    for name, gain in gains.items():
        yield f"calibrated, {name}", gain.calibrated.estimate, gain.calibrated.rms, held_out
        yield f"Bayesian, {name}", gain.bayesian.estimate, gain.bayesian.rms, held_out


def summarise(records, shown):
    """Print each table's RMS for the `shown` estimates, then every estimate over all tables."""
    frame = pd.DataFrame(records, columns=["n", "table", "estimate", "value", "stated", "held_out"])
    frame["error"] = frame.value - frame.held_out
    frame["covered"] = (frame.error.abs() <= 2 * frame.stated).where(frame.stated.notna())
    for n, rows in frame.groupby("n"):
        by_table = rows.pivot_table("error", "table", "estimate", root_mean_square)[shown]
        by_table.insert(0, "mean held-out", rows.groupby("table").held_out.mean())
        overall = rows.groupby("estimate", sort=False).agg(
            bias=("error", "mean"),
            rms=("error", root_mean_square),
            stated_rms=("stated", root_mean_square),
            within_two_rms=("covered", "mean"),
        )
        print(f"\n{n} rows: RMS difference from the held-out figure, by table")
        print(by_table.round(3).to_string())
        print(f"\n{n} rows: all {len(by_table)} tables, mean held-out {rows.held_out.mean():.3f}")
        print(overall.astype(float).round(3).to_string(na_rep="-"))


def root_mean_square(values):
    return np.sqrt(np.mean(values**2))


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--subsamples", type=int, default=100)
    return parser.parse_args()


def main():
    given, records = arguments(__doc__), []
    for name, dataset in datasets(given.folders):
        rng = np.random.default_rng(0)
        values, wrong = cases(dataset, rng)
        if len(values) < max(SIZES) + LEAST_HELD_OUT:
            print(f"{name} is skipped: it has too few cases to hold out.")
            continue
        for n in SIZES:
            for _ in range(given.subsamples):
                records += [(n, name, *row) for row in compare(values, wrong, n, rng)]
    summarise(records, ["in-sample", "calibrated, open", "Bayesian, open"])


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
