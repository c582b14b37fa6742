"""The glass, yeast and tumour studies of Pittarelli's "Utility-Based Metaclassification".

The paper's splits are unpublished, so each study runs over several random ones. The paper leaves
no row unused, so as many rows as it tests on are taken from its training rows and sealed.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import pandas as pd

from demur.dataset import Dataset
from demur.experiment.fitting import fit_model, fit_object_level
from demur.experiment.outcomes import Outcomes
from demur.experiment.report import Part
from demur.experiment.resolve import resolve
from demur.experiment.scoring import decisions
from demur.method.gates.kinds import GateKind
from demur.method.monitor import current_monitor
from demur.method.splits import Role, Split
from demur.method.utilities import DEFAULT_UTILITIES, Utilities
from demur.specs.experiment import ExperimentSpec

ACCURACY = "Accuracy"
TYPE_4 = "Type 4 rejected"
GAINS: dict[GateKind, str] = {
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


@dataclass(frozen=True)
class Study:
    test_rows: int
    utilities: Utilities
    published: Mapping[str, float]


STUDIES = {
    "glass": Study(39, DEFAULT_UTILITIES, {ACCURACY: 26 / 39, GAINS["bayes"]: 0.283333, TYPE_4: 1}),
    "yeast": Study(
        269,
        DEFAULT_UTILITIES,
        {
            ACCURACY: 150 / 269,
            GAINS["bayes"]: 0.317658,
            GAINS["threshold"]: 0.088,
            GAINS["class-threshold"]: 0.172,
        },
    ),
    "tumour": Study(
        114,
        TUMOUR_UTILITIES,
        {ACCURACY: 106 / 114, GAINS["bayes"]: 0.00175439, GAINS["threshold"]: 0.0254},
    ),
}


class Spread(Part):
    """A figure's mean, lowest and highest value over the splits."""

    mean: float
    low: float
    high: float


class Comparison(Part):
    """A published figure, ours on the paper's test rows, and the same model's on sealed rows."""

    figure: str
    published: float
    in_sample: Spread | None
    held_out: Spread | None


class StudyResult(Part):
    name: str
    splits: int
    training_rows: int
    test_rows: int
    held_out_rows: int
    figures: list[Comparison]


def run_study(name: str, dataset: Dataset, splits: int) -> StudyResult:
    """Repeat one of the `STUDIES` on its dataset, over the splits seeded 0, 1 and so on."""
    study = STUDIES[name]
    found: dict[tuple[str, Role], list[float]] = {}
    for seed in range(splits):
        current_monitor().progress(f"The {name} study", seed, splits)
        for figure, role, value in _measure(study, dataset, seed):
            found.setdefault((figure, role), []).append(value)
    return StudyResult(
        name=name,
        splits=splits,
        training_rows=len(dataset) - 2 * study.test_rows,
        test_rows=study.test_rows,
        held_out_rows=study.test_rows,
        figures=[
            Comparison(
                figure=figure,
                published=published,
                in_sample=_spread(found.get((figure, Role.TEST))),
                held_out=_spread(found.get((figure, Role.HELD_OUT))),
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


def _measure(study: Study, dataset: Dataset, seed: int) -> Iterator[tuple[str, Role, float]]:
    split = _random_split(len(dataset), study.test_rows, seed)
    spec = resolve(dataset, ExperimentSpec(protocol="paper", seed=seed))
    level = fit_object_level(dataset, split, spec)
    for kind, figure in GAINS.items():
        if figure not in study.published:
            continue
        model = fit_model(
            dataset, spec.model_copy(update={"gate": kind}), level, study.utilities
        ).model
        for role in (Role.TEST, Role.HELD_OUT):
            cases = decisions(model, dataset, split.rows(role))
            outcomes = Outcomes.of(cases, dataset, spec, model.classes, study.utilities)
            yield figure, role, outcomes.gain(cases["rejected"].to_numpy())
            if kind == "bayes":
                yield ACCURACY, role, outcomes.mean(~outcomes.wrong)
            if kind == "bayes" and TYPE_4 in study.published:
                glass = dataset.frame.iloc[split.rows(role)]
                simulated = simulate_type_4(glass, dataset.label, dataset.features)
                if len(simulated):
                    yield TYPE_4, role, float(model.decide(simulated)["rejected"].mean())


def _random_split(rows: int, test_rows: int, seed: int) -> Split:
    """Not stratified, like the paper's."""
    counts = [test_rows, test_rows, rows - 2 * test_rows]
    roles = np.repeat(np.array([Role.TEST, Role.HELD_OUT, Role.TRAINING], dtype=np.int8), counts)
    return Split(np.random.default_rng(seed).permutation(roles), np.full(rows, -1, dtype=np.int8))


def _spread(values: list[float] | None) -> Spread | None:
    return Spread(mean=fmean(values), low=min(values), high=max(values)) if values else None
