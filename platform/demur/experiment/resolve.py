"""A spec checked against its dataset, with each default decided."""

from collections.abc import Iterator, Sequence
from typing import Any

from demur.dataset import Dataset, named
from demur.errors import InputError
from demur.experiment.columns import feature_names, find_column, row_codes, row_moments, row_weights
from demur.experiment.spec import ExperimentSpec
from demur.method.classifiers.base import CLASSIFIERS
from demur.method.gate_fitting import require_rows
from demur.method.gates.base import GATES
from demur.method.groups import Combinations, group_columns
from demur.method.kinds import Kind, Kinds, TableOutline
from demur.method.labels import require_classes
from demur.method.limits.guarantee import RESERVED_FROM_CLASSIFIER
from demur.method.money import refuse_unknown_classes
from demur.method.utilities import Utilities

_COLUMN_FIELDS = ("group_column", "time_column", "weight_column", "stream_column")
_MOST_GROUP_COLUMNS = 10


def check(
    dataset: Dataset, spec: ExperimentSpec, profiles: Sequence[Utilities], max_subsets: int
) -> None:
    """Refuse an experiment that could not run, before any work is done."""
    if not profiles:
        raise InputError("An experiment needs at least one profile.")
    spec = resolve(dataset, spec)
    outline = _outline(dataset, spec)
    for _, kind in kinds_in_use(spec):
        kind.check(outline, max_subsets)
    row_weights(dataset, spec)
    row_moments(dataset, spec)
    row_codes(dataset, spec.group_column)
    row_codes(dataset, spec.stream_column)
    for utilities in profiles:
        refuse_unknown_classes(utilities, outline.classes)
    if spec.by:
        columns = group_columns(dataset.frame[list(spec.by)])
        if spec.limits_by_group:
            Combinations.of(columns)
    held_out = 1 / spec.folds if spec.protocol == "nested" else spec.held_out_share
    tested = 1.0 if spec.classifier == "probabilities" else RESERVED_FROM_CLASSIFIER
    require_rows(spec.limits, len(dataset), (1 - held_out) * tested)


def resolve(dataset: Dataset, spec: ExperimentSpec) -> ExperimentSpec:
    """The spec as it will run. Resolving it again changes nothing.

    The gate's kind and bins may stay open, since cross-validation chooses them for each profile.
    """
    given = {field: getattr(spec, field) for field in _COLUMN_FIELDS}
    spec = spec.model_copy(
        update={
            field: find_column(dataset, name) if name else None for field, name in given.items()
        }
        | {"by": _group_columns(dataset, spec.by)}
    )
    decided: dict[str, object] = {
        "classifier": _classifier(dataset, spec),
        "split": spec.split_kind,
        "withhold": _withheld(spec.withhold, _classes(dataset)),
    }
    if spec.protocol == "paper":
        decided |= {"gate": spec.gates[0], "use_inputs": False}
    elif spec.gate == "auto":
        decided["gate_candidates"] = tuple(spec.gates)
    spec = spec.model_copy(update=decided)
    outline = _outline(dataset, spec)
    for prefix, kind in kinds_in_use(spec):
        decided |= {prefix + name: given for name, given in kind.resolved(outline)}
    return spec.model_copy(update=decided)


def kinds_in_use(spec: ExperimentSpec) -> Iterator[tuple[str, Kind]]:
    """A resolved spec's classifier and gates, each with the prefix of its options in the spec."""
    fitted = [] if spec.classifier == "probabilities" else [spec.classifier]
    families: list[tuple[Kinds[Any], list[str]]] = [(CLASSIFIERS, fitted), (GATES, spec.gates)]
    for kinds, used in families:
        options = spec.options_of(kinds)
        for name, kind in kinds.all().items():
            if name not in used and (given := [o for o in kind.exclusive if options[o]]):
                raise InputError(f"The option {given[0]!r} is for the {name} {kinds.noun} only.")
        yield from ((kinds.prefix, kinds.create(name, options)) for name in used)


def _outline(dataset: Dataset, spec: ExperimentSpec) -> TableOutline:
    features, paper = dataset.frame[feature_names(dataset, spec)], spec.protocol == "paper"
    return TableOutline(features, _classes(dataset), spec.withhold, paper)


def _classes(dataset: Dataset) -> list[str]:
    return sorted({*dataset.labels.unique(), *(dataset.outputs.classes if dataset.outputs else ())})


def _classifier(dataset: Dataset, spec: ExperimentSpec) -> str:
    kind = spec.classifier
    if kind == "auto":
        kind = "probabilities" if dataset.outputs else _default_classifier(spec)
    if kind == "probabilities" and not dataset.outputs:
        raise InputError(
            "The dataset has no class probabilities or other outputs. Choose a classifier to fit."
        )
    if kind != "probabilities" and not feature_names(dataset, spec):
        raise InputError(f"The dataset has no features for the {kind} classifier to learn from.")
    return kind


def _default_classifier(spec: ExperimentSpec) -> str:
    """The blend, unless the paper's protocol or an option of naive Bayes asks for that alone."""
    options = CLASSIFIERS.options(["naive-bayes"])
    asked = any(getattr(spec, name) != field.default for name, field in options.items())
    return "naive-bayes" if asked or spec.protocol == "paper" else "blend"


def _group_columns(dataset: Dataset, asked: tuple[str, ...]) -> tuple[str, ...]:
    headers = [column.name for column in dataset.columns]
    parts = ([text] if named(headers, text) else text.split(",") for text in asked)
    names = (find_column(dataset, name) for part in parts for name in part if name.strip())
    if len(found := tuple(dict.fromkeys(names))) > _MOST_GROUP_COLUMNS:
        raise InputError(f"A run reports by at most {_MOST_GROUP_COLUMNS} columns.")
    return found


def _withheld(asked: tuple[str, ...], classes: list[str]) -> tuple[str, ...]:
    names: list[str] = []
    for text in asked:
        names += [text] if text in classes else filter(None, map(str.strip, text.split(",")))
    names = require_classes(names, classes)
    if names and len(set(classes) - set(names)) < 2:
        raise InputError("At least two classes must be left to train on. Withhold fewer.")
    return tuple(sorted(set(names)))
