"""True labels, which arrive late, in part, in any order, repeated or corrected."""

from collections.abc import Iterable, Mapping
from itertools import islice

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.datasets.tables import DatasetRow
from demur.errors import InputError
from demur.files.cases import Source, read_labels
from demur.files.spec import ReadingSpec
from demur.runs.tables import ModelRow, RunRow
from demur.serving.deployments import Reference, find_deployment
from demur.serving.jobs import SETTLE_DEPLOYMENT
from demur.serving.live import version_model
from demur.serving.log import IDS_AT_ONCE, logged_ids
from demur.serving.tables import BacklogRow, DeploymentRow, LabelRow, PredictionRow, VersionRow
from demur.store.database import among, lock
from demur.store.queue import enqueue
from demur.store.views import View
from demur.values import Spellings, as_text, plain, tidy
from demur.wording import counted, listed, quoted


class Receipt(View):
    """What became of the labels sent, counted by case."""

    new: int
    corrected: int
    repeated: int = Field(description="Cases that had this label already.")
    unknown: list[str] = Field(description="Ids with no prediction. Their labels were not kept.")
    warnings: list[str]

    def sentences(self) -> list[str]:
        said = [
            f"{counted(self.new, 'new label')}, {self.corrected:,} corrected "
            f"and {self.repeated:,} repeated."
        ]
        if self.unknown:
            count = counted(len(self.unknown), "unknown id")
            said.append(f"Left out {count}, with no prediction yet: {listed(self.unknown)}.")
        return said + self.warnings


def label(
    caller: Caller, reference: Reference, pairs: Iterable[tuple[str, str]], *, correct: bool = True
) -> Receipt:
    """Log each pair of a case's id and its true class, and queue a worker to count them.

    Of several labels for one id, the last holds and the others go into its history. Without
    `correct`, a case that has a label keeps it, since the sender took it to have none.
    """
    with caller.writing() as session:
        deployment = find_deployment(session, caller, reference)
        return add_labels(session, caller, deployment, pairs, correct=correct)


def add_labels(
    session: Session,
    caller: Caller,
    deployment: DeploymentRow,
    pairs: Iterable[tuple[str, str]],
    *,
    correct: bool,
) -> Receipt:
    """What `label` does, within the transaction of a use case that has checked the caller."""
    given = [(case_id, tidy(as_text(typed))) for case_id, typed in pairs]
    classes = version_model(session, deployment.id, deployment.version).classes
    hold_labels(session, deployment.id)
    ids = logged_ids(session, deployment.id, dict(given))
    found = _current_labels(session, deployment.id, set(ids.values()))
    versions = {version for *_, version in found.values()} | {deployment.version}
    known = {version: _known_classes(session, deployment, version) for version in versions}
    _refuse_strangers(session, deployment.id, {text for _, text in given}, known, classes)
    sent, warnings = _by_case(
        (key, known[found[key][2] if key in found else deployment.version].spell(text))
        for case_id, text in given
        for key in [ids.get(case_id, case_id)]
    )
    changed = {
        key: found[key][:2] for key in sent if key in found and found[key][1] != sent[key][-1]
    }
    repeated = len(found.keys() & sent.keys()) - len(changed)
    if not correct:
        kept = {key: text for key, (_, text) in changed.items() if text is not None}
        changed = {key: value for key, value in changed.items() if key not in kept}
        warnings += [
            f"Case {quoted(key)} was labelled {quoted(text)} meanwhile, so your "
            f"{quoted(sent[key][-1])} was not saved. Open the case to correct it."
            for key, text in kept.items()
        ]
    rows = [
        (prediction_id, text)
        for key, (prediction_id, current) in changed.items()
        for text in sent[key][sent[key][0] == current :]
    ]
    if rows:
        _log(session, caller, deployment.id, rows)
    if novel := sorted({sent[key][-1] for key in changed}.difference(classes)):
        warnings.append(
            f"The live model lacks these classes, so it is wrong on them: {listed(novel)}."
        )
    new = sum(current is None for _, current in changed.values())
    return Receipt(
        new=new,
        corrected=len(changed) - new,
        repeated=repeated,
        unknown=[key for key in sent if key not in found],
        warnings=warnings,
    )


def label_table(
    caller: Caller, reference: Reference, source: Source, reading: ReadingSpec | None = None
) -> Receipt:
    """Log labels from the columns `id` and `label` of a file or a DataFrame."""
    caller.require_writer()
    table = read_labels(source, caller.db.settings, reading)
    receipt = label(caller, reference, table.pairs)
    return receipt.model_copy(update={"warnings": table.warnings + receipt.warnings})


def spelt(session: Session, deployment: DeploymentRow, version: int, typed: str) -> str:
    """A label as it would be stored for a case that this version answered."""
    return _known_classes(session, deployment, version).spell(tidy(typed))


def hold_labels(session: Session, deployment_id: int) -> None:
    """This lock makes "the latest label" certain, and has labels' ids rise as they commit."""
    lock(session, "labels", deployment_id)


def withdraw_label(
    session: Session, caller: Caller, deployment_id: int, prediction_id: int
) -> None:
    """Leave a case with no label. The one that it had stays in its history."""
    hold_labels(session, deployment_id)
    _log(session, caller, deployment_id, [(prediction_id, None)])


def latest_label(prediction_id: sa.SQLColumnExpression[int]) -> sa.ScalarSelect[str | None]:
    """The label that holds for a prediction, if any, as a column of another query."""
    labels = sa.select(LabelRow.label).where(LabelRow.prediction_id == prediction_id)
    return labels.order_by(LabelRow.id.desc()).limit(1).correlate_except(LabelRow).scalar_subquery()


def _known_classes(session: Session, deployment: DeploymentRow, version: int) -> Spellings:
    """The classes that a version can answer, and any others among its training labels."""
    preview = session.scalars(
        sa.select(DatasetRow.preview)
        .select_from(VersionRow)
        .join(ModelRow)
        .join(RunRow)
        .join(DatasetRow, DatasetRow.id == RunRow.dataset_id)
        .where(VersionRow.deployment_id == deployment.id, VersionRow.number == version)
    ).one()
    classes = version_model(session, deployment.id, version).classes
    return Spellings([*classes, *preview["classes"]])


def _refuse_strangers(
    session: Session,
    deployment_id: int,
    labels: set[str],
    known: Mapping[int, Spellings],
    classes: Iterable[str],
) -> None:
    """One unknown label may be a new class. Several, with no known one, are another naming."""
    labels = set(map(plain, labels - {""}))
    if len(labels) < 2 or any(each.match(text) for each in known.values() for text in labels):
        return
    earlier = sa.select(LabelRow.label).filter_by(deployment_id=deployment_id).distinct()
    if labels != set(session.scalars(earlier.where(among(LabelRow.label, labels)))):
        raise InputError(
            f"No label ({listed(sorted(labels))}) is one of the model's classes "
            f"({listed(classes)}), so none was stored. Use those names. If all the labels really "
            "are new classes, send each class on its own."
        )


def _by_case(pairs: Iterable[tuple[str, str]]) -> tuple[dict[str, list[str]], list[str]]:
    """Each id's labels in the order given, without repeats in a row, and what to say of them."""
    sent: dict[str, list[str]] = {}
    blank = 0
    for case_id, text in pairs:
        if not text:
            blank += 1
        elif text not in sent.setdefault(case_id, [])[-1:]:
            sent[case_id].append(text)
    warnings = [f"Left out {counted(blank, 'empty label')}."] if blank else []
    if twice := [case_id for case_id, texts in sent.items() if len(texts) > 1]:
        warnings.append(
            f"These ids came with different labels, and the last holds: {listed(twice)}."
        )
    return sent, warnings


def _current_labels(
    session: Session, deployment_id: int, case_ids: Iterable[str]
) -> dict[str, tuple[int, str | None, int]]:
    """For each logged id: its prediction's id, any label, and the version that answered it."""
    row = PredictionRow
    query = sa.select(row.case_id, row.id, latest_label(row.id), row.version)
    query = query.where(row.deployment_id == deployment_id)
    found: dict[str, tuple[int, str | None, int]] = {}
    remaining = iter(case_ids)
    while some := list(islice(remaining, IDS_AT_ONCE)):
        rows = session.execute(query.where(among(PredictionRow.case_id, some)))
        found |= {str(case_id): (row_id, text, version) for case_id, row_id, text, version in rows}
    return found


def _log(
    session: Session, caller: Caller, deployment_id: int, rows: Iterable[tuple[int, str | None]]
) -> None:
    ids, texts = map(list, zip(*rows, strict=True))
    sent = sa.func.unnest(
        sa.literal(ids, sa.ARRAY(sa.BigInteger)), sa.literal(texts, sa.ARRAY(sa.Text))
    )
    given = sent.table_valued("prediction_id", "label").render_derived()
    values = sa.select(sa.literal(deployment_id), sa.literal(caller.user_id), given)
    columns = ["deployment_id", "author_id", "prediction_id", "label"]
    logged = sa.insert(LabelRow).from_select(columns, values).returning(LabelRow.id).cte()
    waiting = sa.select(sa.literal(deployment_id), sa.literal("labels"), logged.c.id)
    session.execute(sa.insert(BacklogRow).from_select(["deployment_id", "log", "row_id"], waiting))
    enqueue(session, SETTLE_DEPLOYMENT, {"deployment_id": deployment_id})
