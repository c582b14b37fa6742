"""Fitting the classifier, or reading a model's outputs. Nothing here reads a held-out row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from demur.dataset import Dataset
from demur.errors import InputError
from demur.experiment.columns import feature_names, row_clusters, row_weights
from demur.experiment.spec import ExperimentSpec
from demur.method.arrays import Flags
from demur.method.classifiers.base import CLASSIFIERS, Classifier, TableRows, Trained
from demur.method.limits.guarantee import RESERVED_FROM_CLASSIFIER, RESERVED_FROM_GATE, reserve
from demur.method.monitor import current_monitor
from demur.method.search.result import SearchRecord
from demur.method.splits import Role, Rows, Split
from demur.outputs.calibration import calibrated
from demur.outputs.frames import read_frame
from demur.outputs.shape import Outputs, Scored

Sharing = Callable[[Split, Callable[[], Trained]], Trained]
"""Gives the classifier for a split: another run's that is the same, or else the given fit's."""


@dataclass(frozen=True, eq=False)
class ObjectLevel:
    """The classifier or a model's outputs, and what it says of the rows that train its gates."""

    classifier: Classifier | None
    classes: tuple[str, ...]
    searches: tuple[SearchRecord, ...]
    sample: TableRows
    scored: Scored
    rows: Rows
    outputs: Outputs | None = None
    reserved: Flags | None = None
    """The rows that it was not fitted to, so that they can test a limit on errors."""

    @property
    def can_answer_otherwise(self) -> bool:
        """Whether every class has a probability, by which another answer could be chosen."""
        return self.outputs is None or self.outputs.complete or len(self.classes) == 2


def unshared(split: Split, fit: Callable[[], Trained]) -> Trained:
    return fit()


def fit_object_level(
    dataset: Dataset, split: Split, spec: ExperimentSpec, sharing: Sharing = unshared
) -> ObjectLevel:
    """Fit the classifier. Its gates get answers on rows that it was not fitted on."""
    rows = split.rows(Role.TEST if spec.protocol == "paper" else Role.TRAINING)
    sample = _sample(dataset, split, spec, rows)
    if spec.classifier == "probabilities" and dataset.outputs:
        return _outputs_level(dataset, dataset.outputs, spec, rows, sample)

    kind = CLASSIFIERS.create(spec.classifier, spec.options_of(CLASSIFIERS))
    if spec.protocol == "paper":
        training = _sample(dataset, split, spec, split.rows(Role.TRAINING))
        classes = tuple(sorted(training.y.unique()))
        classifier, searches, _ = sharing(
            split, lambda: kind.train(training, classes, spec.seed, sample)
        )
        scored = Scored(classifier.predict_proba(sample.X))
        return ObjectLevel(classifier, classes, searches, sample, scored, rows)

    reserved = _reserved(dataset, spec, rows, RESERVED_FROM_CLASSIFIER)
    training = sample if reserved is None else _sample(dataset, split, spec, rows[~reserved])
    classes = tuple(sorted(training.y.unique()))
    if len(classes) < 2 or np.ptp(training.folds) == 0:
        raise InputError("Too few rows or groups are left once some are reserved to test errors.")
    classifier, searches, proba = sharing(
        split,
        lambda: _cross_fitted(kind.train(training, classes, spec.seed, None), classes, training),
    )
    assert proba is not None
    if reserved is not None:
        cross_fitted, proba = proba, np.empty((len(rows), len(classes)))
        proba[~reserved], proba[reserved] = (
            cross_fitted,
            classifier.predict_proba(sample.X[reserved]),
        )
    return ObjectLevel(classifier, classes, searches, sample, Scored(proba), rows, None, reserved)


def _outputs_level(
    dataset: Dataset, outputs: Outputs, spec: ExperimentSpec, rows: Rows, sample: TableRows
) -> ObjectLevel:
    if not spec.own_answers:
        outputs = outputs.without_answers()
    frame = dataset.frame[list(outputs.columns)].iloc[rows]
    reserved = _reserved(dataset, spec, rows, RESERVED_FROM_GATE) if outputs.raw else None
    fitting = slice(None) if reserved is None else ~reserved
    weights = None if sample.weights is None else sample.weights[fitting]
    outputs = calibrated(outputs, frame[fitting], sample.y[fitting], weights)
    scored = read_frame(outputs, frame, outputs.stored_scale)
    return ObjectLevel(None, outputs.classes, (), sample, scored, rows, outputs, reserved)


def _reserved(dataset: Dataset, spec: ExperimentSpec, rows: Rows, share: float) -> Flags | None:
    if spec.max_error is None:
        return None
    return reserve(len(rows), share, row_clusters(dataset, spec, rows), spec.seed)


def _sample(dataset: Dataset, split: Split, spec: ExperimentSpec, rows: Rows) -> TableRows:
    """These rows: all that fitting may know of a dataset."""
    weights = row_weights(dataset, spec)
    return TableRows(
        X=dataset.frame[feature_names(dataset, spec)].iloc[rows],
        y=dataset.labels.iloc[rows],
        # With mean 1, a weight's unit does not change how much smoothing counts.
        weights=None if weights is None else weights[rows] / weights[rows].mean(),
        folds=split.folds[rows],
    )


def _cross_fitted(trained: Trained, classes: tuple[str, ...], sample: TableRows) -> Trained:
    """With each row's probabilities from a copy of the classifier, fitted on the other folds."""
    if trained.out_of_fold is not None:
        return trained
    classifier = trained.classifier
    X = sample.X[list(classifier.feature_names_in_)]
    proba = np.empty((len(X), len(classes)))
    folds = np.unique(sample.folds)
    for done, fold in enumerate(folds):
        current_monitor().progress("Cross-fitting the classifier", done, len(folds))
        others = sample.folds != fold
        weights = None if sample.weights is None else sample.weights[others]
        twin = clone(classifier).fit(X[others], sample.y[others], weights, classes=classes)
        proba[~others] = twin.predict_proba(X[~others])
    return trained._replace(out_of_fold=proba)
