"""How far a study's estimates of LDA's error are from the held-out error, on few real rows.

python -m benchmarks.error_calibration FOLDER [FOLDER ...] [--subsamples N]

Each CSV file has a column `label`, and its two most common classes are the task. A subsample has 20
rows of each and three numeric features drawn at random. The held-out error weighs the two classes
equally, over all their other rows.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.gain_calibration import arguments, datasets, summarise
from demur.dataset import Dataset
from demur.errors import InputError
from demur.estimation.arrays import Samples
from demur.estimation.rules import Discriminant
from demur.experiment.study.run import run_study
from demur.experiment.study.spec import StudySpec

CLASS_SIZE, FEATURES = 20, 3


class Shelf(dict):
    def find(self, setting, trials):
        return self.get(setting.digest)

    def keep(self, table):
        self[table.setting.digest] = table


def compare(dataset, shelf, rng):
    """For one subsample, each estimate with the RMS that it states, and the held-out error."""
    classes = dataset.labels.value_counts().index[:2]
    features = rng.choice(dataset.names("numeric"), FEATURES, replace=False).tolist()
    frame = dataset.frame[dataset.labels.isin(classes)].dropna(subset=features)
    seen = frame.groupby(dataset.label).sample(CLASS_SIZE, random_state=rng)
    spec = StudySpec(features=features, rule="lda", positive=classes[1], prevalence=0.5)
    report = run_study(Dataset(seen, dataset.columns, dataset.outputs), spec, shelf)

    train, test = (
        Samples.of(rows[list(report.spec.features)], rows[dataset.label] == classes[1])
        for rows in (seen, frame.drop(seen.index))
    )
    wrong = Discriminant(0.0).predict(train, test.X) != test.y
    held_out = np.mean([wrong[test.y == label].mean() for label in (0, 1)])
    for row in report.estimators:
        yield row.estimator, row.raw.estimate, np.nan, held_out
    for prior in report.sensitivity:
        yield f"calibrated, {prior.name}", prior.calibrated.estimate, prior.calibrated.rms, held_out
        yield f"Bayesian, {prior.name}", prior.bayesian.estimate, prior.bayesian.rms, held_out
    warned = "warned of" if report.prior.surprises else "not warned of"
    yield f"Bayesian, open, {warned}", report.bayesian.estimate, report.bayesian.rms, held_out


def main():
    given, records, shelf = arguments(__doc__), [], Shelf()
    for name, dataset in datasets(given.folders):
        rng = np.random.default_rng(0)
        if len(dataset.names("numeric")) < FEATURES:
            continue
        for _ in range(given.subsamples):
            try:
                records += [(2 * CLASS_SIZE, name, *row) for row in compare(dataset, shelf, rng)]
            except InputError as refusal:
                print(f"A subsample of {name} is skipped: {refusal}")
    summarise(records, ["cross-validation", "calibrated, open", "Bayesian, open"])


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
