"""The glass, yeast and tumour studies of Pittarelli's "Utility-Based Metaclassification".

The paper's splits are unpublished, so each study runs over several random ones of its sizes. Those
leave no row unseen, so each is run a second time, with some of its training rows held out.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

import numpy as np
import pandas as pd

from demur.dataset import Dataset
from demur.experiment.fitting import fit_model
from demur.experiment.object_level import fit_object_level
from demur.experiment.report import Part
from demur.experiment.reporting import before_voting
from demur.experiment.resolve import resolve
from demur.experiment.scoring import decisions
from demur.experiment.spec import ExperimentSpec
from demur.method.monitor import current_monitor
from demur.method.splits import Role, Split
from demur.method.utilities import DEFAULT_UTILITIES, Utilities

ACCURACY = "Accuracy"
TYPE_4 = "Type 4 rejected"
GAINS = {
    "bayes": "Gain, bayes",
    "threshold": "Gain, threshold",
    "class-threshold": "Gain, class-threshold",
}

TUMOUR_UTILITIES = Utilities.parse(
    "tp=1, fn=0.35, fp=0, tn=0.85,"
    "accept:B:B=0.8, accept:B:M=0, accept:M:M=1, accept:M:B=0.6,"
    "reject:B:B=0.7, reject:B:M=0.8, reject:M:M=0.1, reject:M:B=0.5"
)
"""The paper's equations (4). They refine all eight outcomes, so the generic four go unused."""


TUMOUR_FEATURES = (
    "fractal dimension error",
    "worst perimeter",
    "worst compactness",
    "worst concavity",
)
"""The columns that the paper's four features probably were: see docs/explanation/paper.md."""

Basis = Literal["in_sample", "refit_in_sample", "held_out"]
_REFIT: dict[Role, Basis] = {Role.TEST: "refit_in_sample", Role.HELD_OUT: "held_out"}


@dataclass(frozen=True)
class Study:
    """`features` are the only columns that the search may choose from, if any are given."""

    title: str
    sample: str
    test_rows: int
    utilities: Utilities
    published: Mapping[str, float]
    features: tuple[str, ...] = ()


_GLASS = {ACCURACY: 26 / 39, GAINS["bayes"]: 0.283333, TYPE_4: 1}
_YEAST = {
    ACCURACY: 150 / 269,
    GAINS["bayes"]: 0.317658,
    GAINS["threshold"]: 0.088,
    GAINS["class-threshold"]: 0.172,
}
_TUMOUR = {ACCURACY: 106 / 114, GAINS["bayes"]: 0.00175439, GAINS["threshold"]: 0.0254}

STUDIES = {
    "glass": Study("Glass", "glass", 39, DEFAULT_UTILITIES, _GLASS),
    "yeast": Study("Yeast", "yeast", 269, DEFAULT_UTILITIES, _YEAST),
    "tumour": Study("Tumour, searching all 30 features", "tumour", 114, TUMOUR_UTILITIES, _TUMOUR),
    "tumour-four": Study(
        "Tumour, searching the four features that the paper probably used",
        "tumour",
        114,
        TUMOUR_UTILITIES,
        _TUMOUR,
        TUMOUR_FEATURES,
    ),
}


class Spread(Part):
    mean: float
    low: float
    high: float


class PublishedFigure(Part):
    figure: str
    published: float
    in_sample: Spread | None
    """On the test rows, under the paper's protocol and with its numbers of rows."""
    refit_in_sample: Spread | None
    """The same on the same test rows, once the held-out rows are taken from the training rows."""
    held_out: Spread | None
    """That refitted classifier and gate, on the held-out rows."""


class StudyResult(Part):
    name: str
    title: str
    splits: int
    training_rows: int
    test_rows: int
    held_out_rows: int
    figures: list[PublishedFigure]


def run_study(name: str, dataset: Dataset, splits: int) -> StudyResult:
    """Repeat one of the `STUDIES` on its sample, over the splits seeded 0, 1 and so on."""
    study = STUDIES[name]
    dataset = _narrowed(dataset, study.features)
    found: dict[tuple[str, Basis], list[float]] = {}
    for seed in range(splits):
        current_monitor().progress(f"The {name} study", seed, splits)
        whole, held_out = paper_splits(len(dataset), study.test_rows, seed)
        for figure, basis, value in (
            *_measure(study, dataset, whole, seed, {Role.TEST: "in_sample"}),
            *_measure(study, dataset, held_out, seed, _REFIT),
        ):
            found.setdefault((figure, basis), []).append(value)
    return StudyResult(
        name=name,
        title=study.title,
        splits=splits,
        training_rows=len(dataset) - study.test_rows,
        test_rows=study.test_rows,
        held_out_rows=study.test_rows,
        figures=[
            PublishedFigure(
                figure=figure,
                published=published,
                in_sample=_spread(found.get((figure, "in_sample"))),
                refit_in_sample=_spread(found.get((figure, "refit_in_sample"))),
                held_out=_spread(found.get((figure, "held_out"))),
            )
            for figure, published in study.published.items()
        ],
    )


def simulate_type_4(glass: pd.DataFrame, label: str, features: list[str]) -> pd.DataFrame:
    """The first sample of type 1, averaged with the first sample of each other type present."""
    firsts = glass.drop_duplicates(label).set_index(label)[features]
    if "1" not in firsts.index:
        return firsts.iloc[:0]
    return firsts.drop(index="1").add(firsts.loc["1"], axis="columns") / 2


def paper_splits(rows: int, test_rows: int, seed: int) -> tuple[Split, Split]:
    """A split like the paper's, not stratified, and the same with `test_rows` more held out."""
    counts = [test_rows, test_rows, rows - 2 * test_rows]
    roles = np.repeat(np.array([Role.TEST, Role.HELD_OUT, Role.TRAINING], dtype=np.int8), counts)
    roles, folds = np.random.default_rng(seed).permutation(roles), np.full(rows, -1, dtype=np.int8)
    whole = np.where(roles == Role.HELD_OUT, np.int8(Role.TRAINING), roles)
    return Split(whole, folds), Split(roles, folds)


def _narrowed(dataset: Dataset, features: tuple[str, ...]) -> Dataset:
    ignored = set(dataset.features).difference(features) if features else set()
    columns = (replace(c, kind="ignored") if c.name in ignored else c for c in dataset.columns)
    return Dataset(dataset.frame, tuple(columns))


def _measure(
    study: Study, dataset: Dataset, split: Split, seed: int, scored: Mapping[Role, Basis]
) -> Iterator[tuple[str, Basis, float]]:
    spec = resolve(dataset, ExperimentSpec(protocol="paper", seed=seed))
    level = fit_object_level(dataset, split, spec)
    for kind, figure in GAINS.items():
        if figure not in study.published:
            continue
        of_kind = spec.model_copy(update={"gate": kind})
        model = fit_model(dataset, of_kind, level, study.utilities).model
        for role, basis in scored.items():
            cases = decisions(model, dataset, split.rows(role))
            gate = before_voting(model, cases, dataset, spec)
            yield figure, basis, gate.decisions.mean(gate.gains)
            if kind == "bayes":
                yield ACCURACY, basis, gate.decisions.mean(~gate.decisions.wrong)
            if kind == "bayes" and TYPE_4 in study.published:
                glass = dataset.frame.iloc[split.rows(role)]
                simulated = simulate_type_4(glass, dataset.label, dataset.features)
                if len(simulated):
                    yield TYPE_4, basis, float(model.decide(simulated)["rejected"].mean())


def _spread(values: list[float] | None) -> Spread | None:
    return Spread(mean=fmean(values), low=min(values), high=max(values)) if values else None
