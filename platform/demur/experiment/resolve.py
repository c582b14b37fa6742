"""A spec checked against its dataset, with each default decided."""

import re
from collections.abc import Sequence

from demur.dataset import Dataset
from demur.errors import InputError
from demur.experiment.columns import (
    feature_names,
    find_column,
    listing,
    row_codes,
    row_moments,
    row_weights,
)
from demur.method.search import plan
from demur.method.utilities import Utilities
from demur.specs.experiment import ExperimentSpec

_COLUMN_FIELDS = ("group_column", "time_column", "weight_column", "stream_column")
_METAFEATURES = 16
# More rows support more bins, and with very many, fewer bins seldom win the search.
_BINS_FROM_ROWS = {50_000: (64,), 2_000: (16, 32, 64), 0: (8, 16, 32)}
_DEFAULTS = {"binning": "quantile", "smoothing": 0.1, "prior": "empirical"}
_PAPER_DEFAULTS = {
    "bins": (16, 32, 64, 128, 256, 512),
    "binning": "equal-width",
    "smoothing": 0.1,
    "prior": "uniform",
}
_PAPER_GATE_BINS = 64
_ENTRY = re.compile(r"\s*(.+?)\s*=\s*(\d+\.?\d*|\.\d+)\s*(?:[,;]|$)")


def check(
    dataset: Dataset, spec: ExperimentSpec, profiles: Sequence[Utilities], max_subsets: int
) -> None:
    """Refuse an experiment that could not run, before any work is done."""
    if not profiles:
        raise InputError("An experiment needs at least one profile.")
    spec = resolve(dataset, spec)
    if spec.classifier == "naive-bayes":
        features = feature_names(dataset, spec)
        plan.check_size(len(features), spec.search, spec.keep_best, max_subsets)
        if not any(dataset.frame[name].nunique() > 1 for name in features):
            raise InputError("Every feature is constant, so there is nothing to classify by.")
    if spec.gate in ("auto", "bayes") and len(_classes(dataset)) > 2:
        plan.check_size(_METAFEATURES, spec.gate_search, max_subsets=max_subsets)
    row_weights(dataset, spec)
    row_moments(dataset, spec)
    row_codes(dataset, spec.group_column)
    row_codes(dataset, spec.stream_column)


def resolve(dataset: Dataset, spec: ExperimentSpec) -> ExperimentSpec:
    """The spec as it will run. Resolving it again changes nothing.

    The gate's kind and bins may stay open, since cross-validation chooses them for each profile.
    """
    named = {field: getattr(spec, field) for field in _COLUMN_FIELDS}
    spec = spec.model_copy(
        update={
            field: find_column(dataset, name) if name else None for field, name in named.items()
        }
    )
    classifier = _classifier(dataset, spec)
    decided: dict[str, object] = {
        "classifier": classifier,
        "split": spec.split_kind,
        "gate_search": plan.resolve(spec.gate_search, _METAFEATURES),
        "withhold": _withheld(spec.withhold, _classes(dataset)),
    }
    if classifier == "naive-bayes":
        decided |= _naive_bayes(dataset, spec)
    elif spec.costs or spec.class_priors:
        raise InputError("Misclassification costs and a given prior are for naive Bayes only.")
    if spec.protocol == "paper":
        decided["gate"] = "bayes" if spec.gate == "auto" else spec.gate
        decided["gate_bins"] = spec.gate_bins or _PAPER_GATE_BINS
        decided["use_inputs"] = False
    return spec.model_copy(update=decided)


def given_costs(dataset: Dataset, spec: ExperimentSpec) -> dict[tuple[str, str], float]:
    """The costs that the spec lists, by predicted and actual class."""
    classes, costs = _classes(dataset), {}
    for pair, cost in _entries(spec.costs, "B:M=5").items():
        # A class's own name may hold a colon, so each colon is tried in turn.
        halves = [(pair[:at].strip(), pair[at + 1 :].strip()) for at in _colons(pair)]
        cells = [cell for cell in halves if set(cell) <= set(classes)]
        if len(cells) != 1:
            raise InputError(
                f"The cost {pair!r} must name the predicted class, a colon, and the actual class. "
                f"The classes are {listing(classes)}."
            )
        costs[cells[0]] = cost
    return costs


def given_prior(dataset: Dataset, spec: ExperimentSpec) -> dict[str, float]:
    """The share that the spec gives to each class."""
    classes, shares = _classes(dataset), _entries(spec.class_priors, "B=0.9")
    _require_classes(list(shares), classes)
    if lacking := [c for c in classes if not shares.get(c) and c not in spec.withhold]:
        raise InputError(f"The given prior needs a share above 0 for {listing(lacking)}.")
    return shares


def _classes(dataset: Dataset) -> list[str]:
    return sorted({*dataset.labels.unique(), *dataset.probabilities})


def _classifier(dataset: Dataset, spec: ExperimentSpec) -> str:
    kind = spec.classifier
    if kind == "auto":
        kind = "probabilities" if dataset.probabilities else "naive-bayes"
    if kind == "probabilities" and len(dataset.probabilities) < 2:
        raise InputError("The dataset has no class probabilities. Choose a classifier to fit.")
    if kind != "probabilities" and not feature_names(dataset, spec):
        raise InputError(f"The dataset has no features for the {kind} classifier to learn from.")
    return kind


def _naive_bayes(dataset: Dataset, spec: ExperimentSpec) -> dict[str, object]:
    bins = next(bins for rows, bins in _BINS_FROM_ROWS.items() if len(dataset) >= rows)
    defaults = _PAPER_DEFAULTS if spec.protocol == "paper" else _DEFAULTS | {"bins": bins}
    decided: dict[str, object] = {
        field: default
        for field, default in defaults.items()
        if getattr(spec, field) in ("auto", None, ())
    }
    decided["search"] = plan.resolve(spec.search, len(feature_names(dataset, spec)))
    given_costs(dataset, spec)
    if spec.class_priors:
        given_prior(dataset, spec)
        decided["prior"] = "given"
    return decided


def _withheld(asked: tuple[str, ...], classes: list[str]) -> tuple[str, ...]:
    names: list[str] = []
    for text in asked:
        names += [text] if text in classes else filter(None, map(str.strip, text.split(",")))
    _require_classes(names, classes)
    if names and len(set(classes) - set(names)) < 2:
        raise InputError("At least two classes must be left to train on. Withhold fewer.")
    return tuple(sorted(set(names)))


def _require_classes(names: list[str], classes: list[str]) -> None:
    if unknown := [name for name in names if name not in classes]:
        raise InputError(f"There is no class {unknown[0]!r}. The classes are {listing(classes)}.")


def _entries(texts: tuple[str, ...], example: str) -> dict[str, float]:
    """The numbers in texts such as "B=0.9,M=0.1", by name."""
    for text in texts:
        if rest := _ENTRY.sub("", text).strip():
            raise InputError(
                f"Cannot read {rest!r}. Write it as in {example}, with a number of 0 or more."
            )
    return {name: float(number) for text in texts for name, number in _ENTRY.findall(text)}


def _colons(text: str) -> list[int]:
    return [at for at, character in enumerate(text) if character == ":"]
