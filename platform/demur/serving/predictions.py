"""Answering cases. Each prediction is committed to the log before its answer is returned."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from threading import Lock
from typing import Annotated

from cachetools import TTLCache
from pydantic import AliasChoices, BeforeValidator, Field
from sqlalchemy import ARRAY, Text, func, literal, select, true
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.accounts.token_holders import confirmed
from demur.errors import ConflictError, InputError, LimitError
from demur.files.cases import Source
from demur.files.spec import ReadingSpec
from demur.method.explaining import as_reason
from demur.method.model import Decision
from demur.method.voting import Voting
from demur.serving import intake
from demur.serving.deployments import Reference, find_deployment
from demur.serving.intake import Case
from demur.serving.jobs import SETTLE_DEPLOYMENT
from demur.serving.live import LOADED_MODELS, Serving, load_serving, logged_reasons
from demur.serving.log import Logged, log_all, log_if_live, logged_ids
from demur.serving.requests import CaseFileSpec, CaseSpec
from demur.serving.tables import DeploymentRow, PredictionRow
from demur.settings import Settings
from demur.store.database import among, lock
from demur.store.queue import enqueue
from demur.store.views import View
from demur.values import plain
from demur.wording import listed

ANSWER_COLUMNS = (
    *("id", "predicted", "rejected", "answer", "score", "drivers", "version"),
    *("spot_check", "other_upstream", "reason"),
)
"""The header of a file of answers."""

_Flag = Annotated[bool, BeforeValidator(bool)]


class Answer(View):
    id: str = Field(validation_alias=AliasChoices("case_id", "id"), description="The case's id.")
    prediction_id: int
    created_at: datetime
    version: int = Field(description="The deployment's version that answered.")
    predicted: str = Field(description="The classifier's answer, rejected or not.")
    rejected: bool
    answer: str | None = Field(description="What to act on, after any vote; null is UNKNOWN.")
    score: float | None = Field(
        description="The gate's rejection score. Above 0, the case is rejected."
    )
    drivers: dict[str, float] | None = Field(
        description="What pushed a rejected case toward rejection, strongest first."
    )
    reason: str | None = Field(description="Why a rejected case was rejected, for its reviewer.")
    spot_check: _Flag = Field(
        description="Whether this accepted answer was drawn at random to be checked. Act on it as "
        "usual, and send its true label."
    )
    other_upstream: _Flag = Field(
        description="Whether the case names another version of your model than the one that the "
        "gate was fitted to."
    )

    def cells(self) -> list[object]:
        drivers = "; ".join(self.drivers or ())
        return [drivers if name == "drivers" else getattr(self, name) for name in ANSWER_COLUMNS]


class AnswerBatch(View):
    answers: list[Answer] = Field(description="One for each case sent, in the same order.")
    warnings: list[str] = Field(default=[], description="Warnings from reading the file.")

    @classmethod
    def joined(cls, batches: Iterable["AnswerBatch"]) -> "AnswerBatch":
        parts = list(batches)
        return cls(
            answers=[answer for part in parts for answer in part.answers],
            warnings=[warning for part in parts for warning in part.warnings],
        )


# What each name served when it was last asked for. The database checks it with every use.
# An erasure may rewrite a model under the same version, so each is looked up again every minute.
_last_seen: TTLCache[tuple[object, ...], Serving] = TTLCache(LOADED_MODELS, ttl=60)
_last_seen_lock = Lock()


def predict(caller: Caller, reference: Reference, spec: CaseSpec) -> Answer:
    """Answer one case. A new one takes a single statement, and waits for no other request."""
    caller.require_writer()
    with _last_seen_lock:
        serving = _last_seen.get((caller.db, caller.team_id, reference))
    if serving and serving.team_id in caller.teams and _needs_no_lookup(serving, spec):
        with suppress(InputError):  # The model may have been switched for one that can read it.
            case = intake.from_spec(serving, spec, caller.db.settings)
            record = _record(caller, serving, case, serving.model.decide_cases([case.inputs])[0])
            if logged := log_if_live(caller, record):
                return _answer(record, logged)
    return predict_many(confirmed(caller), reference, [spec])[0]


def _needs_no_lookup(serving: Serving, spec: CaseSpec) -> bool:
    """Votes, a respelt id and an upstream version that is still to be learned all read the log."""
    learning = spec.upstream_version and not serving.upstream
    return not (serving.model.voting or learning) and plain(spec.id) == spec.id


def predict_many(caller: Caller, reference: Reference, specs: Sequence[CaseSpec]) -> list[Answer]:
    """Answer all the cases, or refuse them all."""
    _check_size(caller, len(specs))
    with caller.writing() as session:
        deployment, serving = _open(session, caller, reference)
        # A repeat is read as it was the first time, though a later model reads other columns.
        earlier = select(PredictionRow.case_id, PredictionRow.version).filter_by(
            deployment_id=deployment.id
        )
        ids = _logged_as(session, serving, [spec.id for spec in specs])
        version_of = dict(session.execute(earlier.where(among(PredictionRow.case_id, ids))).all())
        readers = {v: load_serving(session, deployment, v) for v in set(version_of.values())}
    cases = [
        intake.from_spec(
            readers.get(version_of.get(key, 0), serving), spec, caller.db.settings
        )._replace(case_id=key)
        for spec, key in zip(specs, ids, strict=True)
    ]
    new = [case for case in cases if case.case_id not in version_of]
    return _as_sent(_answer_batch(caller, serving, cases, new), [spec.id for spec in specs])


def predict_table(
    caller: Caller,
    reference: Reference,
    source: Source,
    spec: CaseFileSpec,
    reading: ReadingSpec | None = None,
    *,
    one_request: bool = False,
) -> AnswerBatch:
    """Answer each row of a file or a DataFrame, in batches of the size that a request may have.

    With `one_request`, a table that would need more than one batch is refused.
    """
    batches = predict_batches(caller, reference, source, spec, reading, one_request=one_request)
    return AnswerBatch.joined(batches)


def predict_batches(
    caller: Caller,
    reference: Reference,
    source: Source,
    spec: CaseFileSpec,
    reading: ReadingSpec | None = None,
    *,
    one_request: bool = False,
) -> Iterator[AnswerBatch]:
    """First the warnings, once the whole table has been read, then each batch as it is logged."""
    settings = caller.db.settings
    with caller.writing() as session:
        _, serving = _open(session, caller, reference)
    with _limited(settings, one_request) as limits:
        table = intake.read_table(serving, source, spec, reading or ReadingSpec(), limits)
    if one_request:
        _check_size(caller, len(table.frame))
    start, sent = 0, table.ids or []
    with caller.reading() as session:
        table = replace(table, ids=_logged_as(session, serving, sent))
    yield AnswerBatch(answers=[], warnings=table.warnings)
    for cases in intake.from_table(serving, table, spec, settings.max_cases):
        answers = _answer_batch(caller, serving, cases, cases)
        yield AnswerBatch(answers=_as_sent(answers, sent[start : start + len(cases)]))
        start += len(cases)


def _logged_as(session: Session, serving: Serving, ids: list[str]) -> list[str]:
    """The id that each case is logged under: 7 for 7.0, unless the log already holds 7.0."""
    respelt = [sent for sent in ids if plain(sent) != sent]
    logged = logged_ids(session, serving.deployment_id, respelt)
    return [logged.get(sent) or plain(sent) for sent in ids] if respelt else ids


def _as_sent(answers: list[Answer], ids: list[str]) -> list[Answer]:
    pairs = zip(answers, ids, strict=True)
    return [one if one.id == sent else one.model_copy(update={"id": sent}) for one, sent in pairs]


@contextmanager
def _limited(settings: Settings, one_request: bool) -> Iterator[Settings]:
    """The limits under which a file is read, so that a request's is refused before its end."""
    if not one_request or settings.max_rows <= 2 * settings.max_cases:
        yield settings
        return
    try:
        yield settings.model_copy(update={"max_rows": 2 * settings.max_cases})
    except LimitError as error:
        if "DEMUR_MAX_ROWS" not in str(error):
            raise
        raise _too_many(settings, "far more") from None


def _too_many(settings: Settings, count: str) -> LimitError:
    return LimitError(
        f"A request may hold {settings.max_cases:,} cases, and this one holds {count}. "
        "Send them in parts, or raise DEMUR_MAX_CASES."
    )


def _check_size(caller: Caller, count: int) -> None:
    if count > caller.db.settings.max_cases:
        raise _too_many(caller.db.settings, f"{count:,}")


def _open(session: Session, caller: Caller, reference: Reference) -> tuple[DeploymentRow, Serving]:
    deployment = find_deployment(session, caller, reference)
    if deployment.archived_at:
        raise ConflictError(f"{deployment.name!r} is archived. Restore it to have it answer again.")
    serving = load_serving(session, deployment, deployment.version)
    with _last_seen_lock:
        _last_seen[caller.db, caller.team_id, reference] = serving
    return deployment, serving


def _answer_batch(
    caller: Caller, serving: Serving, cases: list[Case], unseen: list[Case]
) -> list[Answer]:
    """Log those of the cases that are new, all of which are among the `unseen`."""
    first = {case.case_id: case for case in reversed(cases)}
    _refuse_changes(serving, cases, first, "are given twice with different inputs")
    distinct = [case for case in unseen if first[case.case_id] is case]
    decisions = serving.model.decide_cases([case.inputs for case in distinct])
    with caller.writing() as session:
        # One batch at a time: two that share ids could deadlock, and votes need one order.
        lock(session, "predictions", serving.deployment_id)
        answers = _stored_answers(session, serving, first)
        new = [(c, d) for c, d in zip(distinct, decisions, strict=True) if c.case_id not in answers]
        if new and serving.model.voting:
            new = _vote(session, serving, serving.model.voting, new)
        records = {c.case_id: _record(caller, serving, c, decision) for c, decision in new}
        logged = log_all(session, list(records.values()))
        answers |= {case_id: _answer(records[case_id], row) for case_id, row in logged.items()}
        if overtaken := records.keys() - logged.keys():  # By single requests, which take no lock.
            answers |= _stored_answers(session, serving, {key: first[key] for key in overtaken})
        if len(logged) > 1:  # Single cases are left to the sweep, which seals many at once.
            enqueue(session, SETTLE_DEPLOYMENT, {"deployment_id": serving.deployment_id})
    return [answers[case.case_id] for case in cases]


def _stored_answers(
    session: Session, serving: Serving, cases: dict[str, Case]
) -> dict[str, Answer]:
    """The answers already given to any of these cases, provided that they are the same cases."""
    query = select(*PredictionRow.__table__.c).filter_by(deployment_id=serving.deployment_id)
    rows = session.execute(query.where(among(PredictionRow.case_id, cases))).mappings().all()
    stored = [Case(*(row[name] for name in Case._fields)) for row in rows]
    _refuse_changes(serving, stored, cases, "were answered before, with other inputs")
    reasons = logged_reasons(session, serving.deployment_id, rows)
    return {
        row["case_id"]: Answer.model_validate(
            {**row, "prediction_id": row["id"], "reason": as_reason(why)}
        )
        for row, why in zip(rows, reasons, strict=True)
    }


def _refuse_changes(
    serving: Serving, cases: list[Case], others: dict[str, Case], fault: str
) -> None:
    changed = {c.case_id for c in cases if not intake.is_repeat(serving, c, others[c.case_id])}
    if changed:
        raise ConflictError(
            f"These ids {fault}: {listed(sorted(changed))}. Give each case an id of its own."
        )


def _vote(
    session: Session, serving: Serving, voting: Voting, new: list[tuple[Case, Decision]]
) -> list[tuple[Case, Decision]]:
    """Replace each answer by its stream's vote, which goes on from this version's last ballots."""
    names = literal(list({case.stream for case, _ in new}), ARRAY(Text))
    streams = func.unnest(names).table_valued("name").render_derived()
    latest = (
        select(PredictionRow.id, PredictionRow.ballot)
        .filter_by(deployment_id=serving.deployment_id, version=serving.version)
        .where(PredictionRow.stream == streams.c.name)
        .order_by(PredictionRow.id.desc())
        .limit(voting.window - 1)
        .lateral()
    )
    query = select(latest.c.ballot, streams.c.name).select_from(streams).join(latest, true())
    earlier = session.execute(query.order_by(latest.c.id)).all()
    ballots, voters = zip(*earlier, *((d.ballot, case.stream) for case, d in new), strict=True)
    answers = list(voting.answers(ballots, voters))[len(earlier) :]
    return [(case, d._replace(answer=a)) for (case, d), a in zip(new, answers, strict=True)]


def _record(caller: Caller, serving: Serving, case: Case, decision: Decision) -> dict[str, object]:
    return {
        "deployment_id": serving.deployment_id,
        "version": serving.version,
        "author_id": caller.user_id,
        **case._asdict(),
        **decision._asdict(),
        "score": decision.score if math.isfinite(decision.score) else None,
        "drivers": decision.drivers or None,
        "reason": as_reason(decision.reasons),
        "other_upstream": serving.is_other_upstream(case.upstream_version),
        "draw": serving.draw(case.case_id),
    }


def _answer(record: dict[str, object], logged: Logged) -> Answer:
    return Answer.model_validate(record | logged._asdict())
