"""From a dataset to the two-class sample that a study works on. Nothing here is chosen by label."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from demur.dataset import Dataset
from demur.errors import InputError, LimitError
from demur.estimation.arrays import Floats, Samples, loss_table
from demur.estimation.classical import check_estimators
from demur.estimation.discrete import histogram_rule
from demur.estimation.gain import gate_loss, quantile_bins
from demur.estimation.rules import Histogram, Learner, continuous_rule
from demur.estimation.scaling import Scaling, scaling_of
from demur.estimation.shares import Shares
from demur.estimation.values import Estimator
from demur.experiment.study import selection
from demur.experiment.study.spec import MAX_ROWS, RuleName, StudySpec
from demur.method.decision import Evidence
from demur.method.metafeatures import METAFEATURES
from demur.method.utilities import DEFAULT_UTILITIES, Utilities

_BINS = 4
_DEFAULT_CELLS, _MAX_CELLS = 16, 1_024


@dataclass(frozen=True, eq=False)
class StudySample:
    """A study's sample and rule. `spec` has every default filled in."""

    spec: StudySpec
    sample: Samples
    classes: tuple[str, str]
    rule: Learner
    loss: Floats
    scaling: Scaling = "none"
    notes: list[str] = field(default_factory=list)
    copies: int = 0

    @property
    def quantity(self) -> Literal["error", "net gain"]:
        return "net gain" if self.spec.rule == "gate" else "error"

    @property
    def shares(self) -> Shares:
        """What is believed of the class probabilities once the class sizes are seen."""
        return _prior_shares(self.spec).given(self.sample.sizes[0])


def prepare(dataset: Dataset, spec: StudySpec) -> StudySample:
    """Build the study's sample, or refuse. This is quick, so it runs before anything is stored."""
    selection.check_size(len(dataset))
    spec = StudySpec.parse(
        dict(spec) | {"features": selection.named_features(dataset, spec.features)}
    )
    rule = _rule(dataset, spec)
    spec = spec.model_copy(
        update={
            "rule": rule,
            "estimator": spec.estimator
            or ("resubstitution" if rule == "gate" else "cross-validation"),
            "trials": spec.trials or min(10, MAX_ROWS // len(dataset)) * 1_000,
        }
    )
    cases = {"gate": _gate, "histogram": _binned}.get(rule, _continuous)(dataset, spec)
    sizes = cases.sample.sizes[0]
    cases.rule.check(sizes, cases.sample.X.shape[2])
    check_estimators([Estimator(str(spec.estimator))], cases.rule, cases.sample.n, sizes)
    return replace(cases, copies=selection.copied_rows(dataset))


def _prior_shares(spec: StudySpec) -> Shares:
    return Shares.of(None if spec.prevalence is None else 1 - spec.prevalence)


def _rule(dataset: Dataset, spec: StudySpec) -> RuleName:
    rule, numeric = spec.rule, set(dataset.names("numeric"))
    if rule == "auto" and dataset.outputs and not spec.features:
        rule = "gate"
    elif rule == "auto":
        rule = "lda" if numeric and numeric.issuperset(spec.features) else "histogram"
    unused = (
        ["features", "prevalence", "positive"] if rule == "gate" else ["metafeature", "utilities"]
    )
    unused += ["bins"] if rule in ("lda", "qda", "3nn") else []
    if given := [name for name in unused if getattr(spec, name)]:
        raise InputError(f"The rule {rule} takes no {given[0]}. Leave it out, or change the rule.")
    return rule


def _gate(dataset: Dataset, spec: StudySpec) -> StudySample:
    if not dataset.outputs or dataset.outputs.raw:
        raise InputError(
            "The rule gate needs a model's class probabilities, and this dataset has none."
        )
    proba, own = dataset.outputs.read(dataset.frame)
    evidence = Evidence.of(proba, own=own)
    wrong = np.array(dataset.outputs.classes)[evidence.answers] != dataset.labels.to_numpy()
    index = _metafeature(spec.metafeature or "highest", proba.shape[1])
    name = METAFEATURES[index].name
    utilities = Utilities.parse(spec.utilities) if spec.utilities else DEFAULT_UTILITIES
    bins, loss = spec.bins or _BINS, gate_loss(utilities)
    edges, places = quantile_bins(evidence.metafeatures(name)[:, 0], bins)
    sample = Samples.of(places, wrong)
    rejects = histogram_rule(sample.counts(len(edges) + 1)[0], loss)
    return StudySample(
        spec.model_copy(update={"metafeature": name, "utilities": str(utilities), "bins": bins}),
        sample,
        ("right", "wrong"),
        Histogram(len(edges) + 1, loss),
        loss,
        notes=[_describe_gate(name, edges, rejects), *utilities.warnings()],
    )


def _metafeature(wanted: str, classes: int) -> int:
    usable = [m for m in METAFEATURES if m.least_classes <= classes]
    for metafeature in usable:
        if wanted.strip().lower() in (metafeature.name, metafeature.letter.lower()):
            return METAFEATURES.index(metafeature)
    names = ", ".join(m.name for m in usable)
    raise InputError(f"No metafeature {wanted!r} with {classes} classes. Choose from {names}.")


def _describe_gate(name: str, edges: Floats, rejects: Floats) -> str:
    if rejects.all() or not rejects.any():
        return f"The fitted gate rejects {'every' if rejects.all() else 'no'} answer."
    bounds = ["", *(f"{edge:.6g}" for edge in edges), ""]
    changes = np.flatnonzero(np.diff(rejects, prepend=0, append=0)).reshape(-1, 2)
    ranges = [_describe_range(bounds[start], bounds[stop]) for start, stop in changes]
    return f"The fitted gate rejects an answer when {name} is {', or '.join(ranges)}."


def _describe_range(low: str, high: str) -> str:
    if not low:
        return f"below {high}"
    return f"from {low} to below {high}" if high else f"{low} or more"


def _binned(dataset: Dataset, spec: StudySpec) -> StudySample:
    notes: list[str] = []
    candidates = spec.features or dataset.features
    bins = spec.bins or (_BINS if len(candidates) == 1 else 2)
    codes: dict[str, NDArray[np.int64]] = {}
    shape: list[int] = []
    for name in candidates:
        column = dataset.frame[name]
        if name in dataset.names("numeric"):
            places = quantile_bins(column.to_numpy(np.float64), bins)[1]
            column = pd.Series(places, index=column.index).where(column.notna())
        code, values = pd.factorize(column, sort=True, use_na_sentinel=False)
        fits = not codes or math.prod(shape) * len(values) <= _DEFAULT_CELLS
        if spec.features or (1 < len(values) <= _MAX_CELLS and fits):
            codes[name] = code
            shape.append(len(values))
    selection.note_default(list(codes), dataset, spec, notes)
    if (cells := math.prod(shape)) > _MAX_CELLS:
        raise LimitError(
            f"These features make {cells:,} bins together, and the most is {_MAX_CELLS:,}. "
            "Use fewer features or bins, or another rule."
        )
    y, classes = selection.two_classes(dataset.labels, spec, notes)
    sample = Samples.of(np.ravel_multi_index(tuple(codes.values()), shape), y)
    resolved = {"features": tuple(codes), "bins": bins, "positive": classes[1]}
    loss = loss_table(None, 2)
    return StudySample(
        spec.model_copy(update=resolved), sample, classes, Histogram(cells, loss), loss, notes=notes
    )


def _continuous(dataset: Dataset, spec: StudySpec) -> StudySample:
    notes: list[str] = []
    features = selection.continuous_features(dataset, spec, notes)
    frame = dataset.frame.dropna(subset=features)
    if left_out := len(dataset) - len(frame):
        notes.append(f"Rows with a missing value in these features are left out: {left_out}.")
    selection.check_size(len(frame))
    y, classes = selection.two_classes(frame[dataset.label], spec, notes)
    X = selection.numbers(frame[features])[None]
    # Discriminants give the same answers after any linear map; the other rules would not.
    scaling: Scaling = "whitened" if spec.rule in ("lda", "qda") else "standardised"
    centre, matrix = scaling_of(X, scaling)
    bins = (spec.bins or _BINS) if spec.rule == "naive-bayes" else None
    name = {"3nn": "scaled-3nn", "naive-bayes": f"naive-bayes:{bins}"}.get(spec.rule, spec.rule)
    return StudySample(
        spec.model_copy(update={"features": tuple(features), "bins": bins, "positive": classes[1]}),
        Samples.of(((X - centre) @ matrix)[0], y),
        classes,
        continuous_rule(name, _prior_shares(spec).offset),
        loss_table(None, 2),
        scaling,
        notes,
    )
