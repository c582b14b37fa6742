"""The alerts for cases that are no longer those that the model was fitted to."""

from collections.abc import Iterator

from sqlalchemy import func, select

from demur.monitoring.drift import read_drift
from demur.monitoring.reference_data import find_reference_data
from demur.monitoring.troubles import Trouble, Watched, detects
from demur.serving.labelled import label_names
from demur.serving.live import load_serving, stored_model
from demur.serving.tables import CASE_TIME, OutcomeRow, PredictionRow
from demur.wording import counted, listed, quoted

_MOST_CLASSES = 5
_MOST_NAMED = 3
_LATEST = 1000


@detects(
    "new class", "The live model has learned it, or its labels were changed.", of_version=False
)
def new_classes(now: Watched) -> Iterator[Trouble]:
    known = stored_model(now.session, now.model.model_blob).classes
    novel = [name for name in label_names(now.session, now.deployment.id) if name not in known]
    for name in sorted(novel, key=lambda name: ("new class", name) not in now.open)[:_MOST_CLASSES]:
        named = select(OutcomeRow.prediction_id).filter_by(deployment_id=now.deployment.id)
        some = named.filter_by(label=name).limit(_LATEST)
        since = select(func.min(CASE_TIME)).where(PredictionRow.id.in_(some))
        yield Trouble(
            f"Labels name the class {quoted(name)}, which the live model cannot answer.",
            now.session.execute(since).scalar_one(),
            "If it is a slip, correct those labels. Otherwise retrain, once ten cases have it.",
            topic=name,
        )


@detects("drift", "What is kept of the latest cases looks like the run's rows.", of_version=True)
def drift(now: Watched) -> Iterator[Trouble]:
    of_run = find_reference_data(now.session, now.model.id).get(now.model.id)
    standing = now.open.get(("drift", ""))
    if (found := read_drift(now.session, now.deployment, of_run)) is None:
        if standing:  # Too few inputs are left to show that it has passed.
            yield Trouble.of(standing)
        return
    if moved := [each for each in found.moves if each.clear or (standing and each.lingers)]:
        told = [
            f"In {quoted(each.column) if each.column else 'the score'}, "
            f"{each.summary[0].lower()}{each.summary[1:]}"
            for each in moved[:_MOST_NAMED]
        ]
        yield Trouble(
            f"The latest {found.cases:,} cases differ from the run's rows. {' '.join(told)}",
            moved[0].since,
            "Check whether the source of these inputs has changed. Drift alone does not make "
            "answers wrong: the spot checks will tell. If the change is there to stay, retrain.",
        )


@detects("upstream version", "The latest cases all name the right version.", of_version=True)
def other_upstream(now: Watched) -> Iterator[Trouble]:
    cases = now.latest(
        _LATEST, select(PredictionRow.other_upstream, PredictionRow.upstream_version)
    )
    if len(others := cases[cases["other_upstream"].eq(True)]):
        fitted = load_serving(now.session, now.deployment, now.deployment.version).upstream
        yield Trouble(
            f"The gate was fitted to version {quoted(fitted or '')} of your model, but "
            f"{len(others):,} of the latest {counted(len(cases), 'case')} came from "
            f"{listed(others['upstream_version'].unique(), _MOST_NAMED)}.",
            others["time"].iloc[0],
            "The run's promises do not hold for those cases, so they are reported apart. Label "
            "some and retrain, or deploy a run on the new version's outputs.",
        )
