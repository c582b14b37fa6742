"""Fitting a classifier and its gates. Nothing here reads a held-out row."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from demur.dataset import Dataset
from demur.experiment.columns import feature_names, row_weights
from demur.experiment.spec import ExperimentSpec
from demur.method.arrays import Flags, Floats
from demur.method.classifiers.base import CLASSIFIERS, Classifier, TableRows
from demur.method.decision import above_cut, as_probabilities, choose_answers
from demur.method.gate import Gate
from demur.method.gates.base import GATES
from demur.method.model import Model
from demur.method.monitor import current_monitor
from demur.method.search.result import SearchRecord
from demur.method.splits import Role, Split
from demur.method.utilities import Utilities
from demur.method.voting import Voting
from demur.outputs.calibration import calibrated
from demur.outputs.frames import list_ends, read_frame
from demur.outputs.packed import cell_of
from demur.outputs.shape import Outputs, Scored


@dataclass(frozen=True, eq=False)
class ObjectLevel:
    """The classifier or a model's outputs, and what it says of the rows that train its gates."""

    classifier: Classifier | None
    classes: tuple[str, ...]
    searches: tuple[SearchRecord, ...]
    sample: TableRows
    scored: Scored
    outputs: Outputs | None = None


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model, and the tuned threshold that it is measured against."""

    model: Model
    threshold: Gate


def fit_object_level(dataset: Dataset, split: Split, spec: ExperimentSpec) -> ObjectLevel:
    """Fit the classifier. Its gates get answers on rows that it was not fitted on."""
    role = Role.TEST if spec.protocol == "paper" else Role.TRAINING
    sample = _sample(dataset, split, spec, role)
    if spec.classifier == "probabilities" and dataset.outputs:
        frame = dataset.frame[list(dataset.outputs.columns)].iloc[split.rows(role)]
        outputs = calibrated(dataset.outputs, frame, sample.y, sample.weights)
        scored = read_frame(outputs, frame, outputs.stored_scale)
        return ObjectLevel(None, outputs.classes, (), sample, scored, outputs)

    test = sample if role == Role.TEST else None
    training = sample if test is None else _sample(dataset, split, spec, Role.TRAINING)
    classes = tuple(sorted(training.y.unique()))
    kind = CLASSIFIERS.create(spec.classifier, spec.options_of(CLASSIFIERS))
    classifier, searches = kind.train(training, classes, spec.seed, test)
    if test is None:
        proba = _cross_fit(classifier, classes, training)
    else:
        proba = classifier.predict_proba(test.X)
    return ObjectLevel(classifier, classes, tuple(searches), sample, Scored(proba))


def fit_model(
    dataset: Dataset, spec: ExperimentSpec, level: ObjectLevel, utilities: Utilities
) -> Fitted:
    """Fit one profile's gate, and its second level, on the classifier's answers."""
    sample, paper = level.sample, spec.protocol == "paper"

    def fit(gate: Gate) -> Gate:
        return gate.fit(
            level.scored,
            sample.y,
            sample.X if spec.use_inputs and len(sample.X.columns) else None,
            classes=level.classes,
            sample_weight=sample.weights,
            cv=None if paper else sample.folds,
        )

    options = spec.options_of(GATES)
    gate = fit(
        Gate(utilities, spec.gate, random_state=spec.seed, paper=paper).set_params(
            options=options, candidates=spec.gate_candidates
        )
    )
    if "threshold" in gate.candidates_:
        threshold = gate.candidate("threshold")
    else:
        threshold = fit(Gate(utilities, "threshold", random_state=spec.seed, paper=paper))

    second_level = None
    if spec.second_level:
        predicted = np.array(level.classes, dtype=object)[choose_answers(*level.scored)]
        second_level = fit_second_level(
            Utilities.parse(spec.second_level),
            gate.cv_scores_,
            predicted != sample.y.to_numpy(),
            folds=sample.folds,
            weights=sample.weights,
            random_state=spec.seed,
        )

    needed = {*gate.input_names_, *(level.outputs.columns if level.outputs else ())}
    needed.update(level.classifier.feature_names_in_ if level.classifier else ())
    # A list's last part tells how long the list must be.
    cells = set(map(cell_of, needed))
    needed.update(end for cell, end in list_ends(sample.X.columns).items() if cell in cells)
    model = Model(
        classifier=level.classifier,
        gate=gate,
        utilities=utilities,
        classes=level.classes,
        inputs=tuple(replace(c, missing=0) for c in dataset.columns if c.name in needed),
        second_level=second_level,
        voting=Voting(spec.vote_top, spec.vote_window) if spec.vote_window else None,
        outputs=level.outputs,
    )
    return Fitted(model, threshold)


def _sample(dataset: Dataset, split: Split, spec: ExperimentSpec, role: Role) -> TableRows:
    """The rows of one role: all that fitting may know of a dataset."""
    rows, weights = split.rows(role), row_weights(dataset, spec)
    return TableRows(
        X=dataset.frame[feature_names(dataset, spec)].iloc[rows],
        y=dataset.labels.iloc[rows],
        # With mean 1, a weight's unit does not change how much smoothing counts.
        weights=None if weights is None else weights[rows] / weights[rows].mean(),
        folds=split.folds[rows],
    )


def _cross_fit(classifier: Classifier, classes: tuple[str, ...], sample: TableRows) -> Floats:
    """Each row's probabilities from a copy of the classifier, fitted on the other folds."""
    X = sample.X[list(classifier.feature_names_in_)]
    proba = np.empty((len(X), len(classes)))
    folds = np.unique(sample.folds)
    for done, fold in enumerate(folds):
        current_monitor().progress("Cross-fitting the classifier", done, len(folds))
        others = sample.folds != fold
        weights = None if sample.weights is None else sample.weights[others]
        twin = clone(classifier).fit(X[others], sample.y[others], weights, classes=classes)
        proba[~others] = twin.predict_proba(X[~others])
    return proba


FEWEST_REJECTIONS = 10
"""With fewer training rejections than this, there is nothing for a second level to learn."""


def fit_second_level(
    utilities: Utilities,
    scores: Floats,
    wrong: Flags,
    *,
    folds: NDArray[np.int8],
    weights: Floats | None = None,
    random_state: int = 0,
) -> Gate | None:
    """Learn which rejections to overrule, from the gate's out-of-fold `scores`.

    A rejection is right if the classifier was `wrong`. Only rejections can be overruled, so only
    they train the second level. Returns None if there are too few, or all lie in one fold.
    """
    rejected = above_cut(scores)
    if rejected.sum() < FEWEST_REJECTIONS or np.ptp(folds[rejected]) == 0:
        return None
    return Gate(utilities, random_state=random_state).fit(
        as_probabilities(scores[rejected]),
        wrong[rejected].astype(np.int64),
        sample_weight=None if weights is None else weights[rejected],
        cv=folds[rejected],
    )
