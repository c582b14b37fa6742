"""From a dataset to the two-class sample that a study works on. Nothing here is chosen by label."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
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
from demur.estimation.rules import Histogram, Rule, continuous_rule
from demur.estimation.scaling import Scaling, scaling_of
from demur.estimation.shares import Shares
from demur.estimation.values import Estimator
from demur.experiment.columns import find_column, listing
from demur.method.metafeatures import METAFEATURES, metafeature_values
from demur.method.utilities import DEFAULT_UTILITIES, Utilities
from demur.specs.study import MAX_FEATURES, MAX_ROWS, MIN_ROWS, RuleName, StudySpec

_BINS = 4
_DEFAULT_CELLS, _MAX_CELLS = 16, 1_024


@dataclass(frozen=True, eq=False)
class Cases:
    """A study's sample and rule. `spec` has every default filled in."""

    spec: StudySpec
    sample: Samples
    classes: tuple[str, str]
    rule: Rule
    loss: Floats
    scaling: Scaling = "none"
    notes: list[str] = field(default_factory=list)

    @property
    def quantity(self) -> Literal["error", "net gain"]:
        return "net gain" if self.spec.rule == "gate" else "error"

    @property
    def shares(self) -> Shares:
        """What is believed of the class probabilities once the class sizes are seen."""
        return _prior_shares(self.spec).given(self.sample.sizes[0])


def prepare(dataset: Dataset, spec: StudySpec) -> Cases:
    """The study's cases, or a refusal. It is quick, so it can run before anything is stored."""
    check_size(len(dataset))
    spec = StudySpec.parse(dict(spec) | {"features": _named_features(dataset, spec.features)})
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
    return cases


def check_size(rows: int) -> None:
    if rows > MAX_ROWS:
        raise LimitError(
            f"A study takes at most {MAX_ROWS:,} rows, and this dataset has {rows:,}. "
            "With so many you can hold a part out: start a run instead."
        )
    if rows < MIN_ROWS:
        raise InputError(f"A study needs at least {MIN_ROWS} usable rows, and there are {rows}.")


def _prior_shares(spec: StudySpec) -> Shares:
    return Shares.of(None if spec.prevalence is None else 1 - spec.prevalence)


def _named_features(dataset: Dataset, typed: tuple[str, ...]) -> list[str]:
    """Features are named by header or by position, and several may share a line."""
    lines = [[text] if text in dataset.features else text.split(",") for text in typed]
    return [_feature(dataset, part) for line in lines for part in line if part.strip()]


def _feature(dataset: Dataset, typed: str) -> str:
    with suppress(InputError):
        if (name := find_column(dataset, typed)) in dataset.features:
            return name
    raise InputError(
        f"{typed!r} is not a feature. There are: {listing(dataset.features) or 'none'}."
    )


def _rule(dataset: Dataset, spec: StudySpec) -> RuleName:
    rule, numeric = spec.rule, set(dataset.names("numeric"))
    if rule == "auto" and dataset.probabilities and not spec.features:
        rule = "gate"
    elif rule == "auto":
        rule = "lda" if numeric and numeric.issuperset(spec.features) else "histogram"
    unused = ["features", "positive"] if rule == "gate" else ["metafeature", "utilities"]
    unused += ["bins"] if rule in ("lda", "qda", "3nn") else []
    if given := [name for name in unused if getattr(spec, name)]:
        raise InputError(f"The rule {rule} takes no {given[0]}. Leave it out, or change the rule.")
    return rule


def _gate(dataset: Dataset, spec: StudySpec) -> Cases:
    if not dataset.probabilities:
        raise InputError(
            "The rule gate needs a model's class probabilities, and this dataset has none."
        )
    proba = dataset.frame[list(dataset.probabilities.values())].to_numpy(np.float64)
    predicted = np.array(list(dataset.probabilities))[proba.argmax(axis=1)]
    wrong = predicted != dataset.labels.to_numpy()
    index = _metafeature(spec.metafeature or "highest", proba.shape[1])
    name = METAFEATURES[index].name
    utilities = Utilities.parse(spec.utilities) if spec.utilities else DEFAULT_UTILITIES
    bins, loss = spec.bins or _BINS, gate_loss(utilities)
    edges, places = quantile_bins(metafeature_values(proba)[:, index], bins)
    sample = Samples.of(places, wrong)
    verdicts = histogram_rule(sample.counts(len(edges) + 1)[0], loss)
    return Cases(
        spec.model_copy(update={"metafeature": name, "utilities": str(utilities), "bins": bins}),
        sample,
        ("right", "wrong"),
        Histogram(len(edges) + 1, loss),
        loss,
        notes=[_describe_gate(name, edges, verdicts), *utilities.warnings()],
    )


def _metafeature(wanted: str, classes: int) -> int:
    usable = [m for m in METAFEATURES if m.least_classes <= classes]
    for metafeature in usable:
        if wanted.strip().lower() in (metafeature.name, metafeature.letter.lower()):
            return METAFEATURES.index(metafeature)
    names = ", ".join(m.name for m in usable)
    raise InputError(f"No metafeature {wanted!r} with {classes} classes. Choose from {names}.")


def _describe_gate(name: str, edges: Floats, verdicts: Floats) -> str:
    if verdicts.all() or not verdicts.any():
        return f"The fitted gate rejects {'every' if verdicts.all() else 'no'} answer."
    bounds = ["", *(f"{edge:.6g}" for edge in edges), ""]
    changes = np.flatnonzero(np.diff(verdicts, prepend=0, append=0)).reshape(-1, 2)
    ranges = [
        f"from {low} to below {high}"
        if low and high
        else f"{low} or more"
        if low
        else f"below {high}"
        for low, high in ((bounds[start], bounds[stop]) for start, stop in changes)
    ]
    return f"The fitted gate rejects an answer when {name} is {', or '.join(ranges)}."


def _two_classes(
    labels: "pd.Series[str]", spec: StudySpec, notes: list[str]
) -> tuple["pd.Series[bool]", tuple[str, str]]:
    counts = labels.value_counts().sort_index()
    names = [str(name) for name in counts.index]
    positive = spec.positive or (names[-1] if len(names) == 2 else str(counts.idxmax()))
    if positive not in names:
        raise InputError(f"No usable row has the class {positive!r}. Found: {listing(names)}.")
    names.remove(positive)
    if not names:
        raise InputError(f"Every usable row has the class {positive!r}; a study needs two classes.")
    if len(names) > 1:
        notes.append(f"The study tells {positive} from the other {len(names)} classes together.")
    classes = (names[0] if len(names) == 1 else f"not {positive}", positive)
    y = labels == positive
    for name, size in zip(classes, (len(y) - y.sum(), y.sum()), strict=True):
        if size < 2:
            raise InputError(
                f"The class {name!r} has only one usable row; a study needs two or more."
            )
    return y, classes


def _note_default(chosen: list[str], dataset: Dataset, spec: StudySpec, notes: list[str]) -> None:
    if not chosen:
        raise InputError(f"The rule {spec.rule} finds no feature that varies and that it can use.")
    if not spec.features and len(chosen) < len(dataset.features):
        notes.append(
            f"No features were chosen, so the study uses the first {len(chosen)} of "
            f"{len(dataset.features)} that the rule can use."
        )


def _binned(dataset: Dataset, spec: StudySpec) -> Cases:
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
    _note_default(list(codes), dataset, spec, notes)
    if (cells := math.prod(shape)) > _MAX_CELLS:
        raise LimitError(
            f"These features make {cells:,} bins together, and the most is {_MAX_CELLS:,}. "
            "Use fewer features or bins, or another rule."
        )
    y, classes = _two_classes(dataset.labels, spec, notes)
    sample = Samples.of(np.ravel_multi_index(tuple(codes.values()), shape), y)
    resolved = {"features": tuple(codes), "bins": bins, "positive": classes[1]}
    loss = loss_table(None, 2)
    return Cases(
        spec.model_copy(update=resolved), sample, classes, Histogram(cells, loss), loss, notes=notes
    )


def _continuous(dataset: Dataset, spec: StudySpec) -> Cases:
    notes: list[str] = []
    features = _continuous_features(dataset, spec, notes)
    frame = dataset.frame.dropna(subset=features)
    if left_out := len(dataset) - len(frame):
        notes.append(f"Rows with a missing value in these features are left out: {left_out}.")
    check_size(len(frame))
    y, classes = _two_classes(frame[dataset.label], spec, notes)
    X = frame[features].to_numpy(np.float64)[None]
    # Discriminants give the same answers after any linear map; the other rules would not.
    scaling: Scaling = "whitened" if spec.rule in ("lda", "qda") else "standardised"
    centre, matrix = scaling_of(X, scaling)
    bins = (spec.bins or _BINS) if spec.rule == "naive-bayes" else None
    name = {"3nn": "scaled-3nn", "naive-bayes": f"naive-bayes:{bins}"}.get(spec.rule, spec.rule)
    return Cases(
        spec.model_copy(update={"features": tuple(features), "bins": bins, "positive": classes[1]}),
        Samples.of(((X - centre) @ matrix)[0], y),
        classes,
        continuous_rule(name, _prior_shares(spec).offset),
        loss_table(None, 2),
        scaling,
        notes,
    )


def _continuous_features(dataset: Dataset, spec: StudySpec, notes: list[str]) -> list[str]:
    numeric = sorted(dataset.names("numeric"), key=lambda name: dataset.frame[name].hasnans)
    chosen: list[str] = []
    for name in spec.features or numeric:
        if name not in numeric:
            raise InputError(
                f"The rule {spec.rule} needs numbers, and {name!r} holds categories. "
                "Leave it out, or use the rule histogram."
            )
        values = dataset.frame[[*chosen, name]].dropna().to_numpy(np.float64)
        if spec.features:
            check_size(len(values))
        if len(values) >= MIN_ROWS and _full_rank(values):
            chosen.append(name)
        elif spec.features:
            notes.append(f"{name} is left out: it is constant, or follows from the other features.")
        if len(chosen) == MAX_FEATURES:
            break
    _note_default(chosen, dataset, spec, notes)
    return chosen


def _full_rank(values: Floats) -> bool:
    if (np.ptp(values, axis=0) <= 1e-12 * np.abs(values).max(axis=0)).any():
        return False
    return bool(np.linalg.eigvalsh(np.atleast_2d(np.corrcoef(values.T)))[0] > 1e-9)
