"""Sealing predictions and labels into the audit chain, a batch at a time.

A prediction's seal covers each of its personal `PARTS` through a salted hash. Erasing a part
removes its values and its salt and keeps that hash, so the seal stays the same.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import RowMapping, func, select
from sqlalchemy.orm import Session, aliased

from demur.serving.tables import (
    PARTS,
    BatchRow,
    DeploymentRow,
    ErasedPartRow,
    LabelRow,
    Log,
    Part,
    PredictionRow,
)
from demur.store.audit import Action, record
from demur.store.chain import digest, fingerprints
from demur.store.database import among
from demur.store.rows import Base

Case = Mapping[Any, Any]
"""A prediction's columns, and what `sealed_cases` adds from its erased parts."""

_COLUMNS = PredictionRow.__table__.c.keys()


def seal(session: Session, deployment: DeploymentRow, log: Log, row_ids: list[int]) -> None:
    batch = BatchRow(deployment_id=deployment.id, log=log, last_id=max(row_ids), row_ids=row_ids)
    if log == "predictions":
        cases = sealed_cases(session, row_ids)
        batch.salted = not any(is_unsalted(case) or case["unsalted_seal"] for case in cases)
        batch.digest = _digest_of(cases, salted=batch.salted)
    else:
        batch.digest = batch_digest(session, batch)
    session.add(batch)
    record(session, None, Action.SEALED, deployment, seals=[batch], log=log, rows=len(row_ids))


def batch_digest(session: Session, batch: BatchRow) -> str:
    """The digest of its rows as they are now. It changes if one is edited or removed."""
    if batch.log == "predictions":
        return _digest_of(sealed_cases(session, batch.row_ids), salted=bool(batch.salted))
    table = Base.metadata.tables[batch.log]
    return digest(fingerprints(session, table, among(table.c.id, batch.row_ids)))


def batch_of(session: Session, row: PredictionRow | LabelRow) -> BatchRow | None:
    """The batch that sealed a row, or None while it waits for a worker."""
    query = select(BatchRow).filter_by(deployment_id=row.deployment_id, log=row.__tablename__)
    holds = BatchRow.last_id >= row.id, func.array_position(BatchRow.row_ids, row.id).is_not(None)
    return session.scalar(query.where(*holds).order_by(BatchRow.last_id).limit(1))


def sealed_cases(session: Session, row_ids: Sequence[int]) -> Sequence[RowMapping]:
    query = select(PredictionRow.__table__).where(among(PredictionRow.id, row_ids))
    for part in PARTS:
        kept = aliased(ErasedPartRow)
        own = (kept.prediction_id == PredictionRow.id) & (kept.part == part)
        query = query.outerjoin(kept, own & among(kept.prediction_id, row_ids))
        query = query.add_columns(kept.hash.label(f"{part}_hash"))
        if part == "inputs":  # It is always the first to go.
            query = query.add_columns(kept.unsalted_seal, kept.salted_seal)
    return session.execute(query).mappings().all()


def is_unsalted(case: Case) -> bool:
    """Whether it was logged under schema 0019 or earlier, and nothing of it has been erased."""
    return not any(case[f"{part}_{what}"] for part in PARTS for what in ("salt", "hash"))


def case_seal(case: Case) -> str:
    values = {name: case[name] for name in _COLUMNS}
    if is_unsalted(case):
        return digest(values)
    personal = {name for names in PARTS.values() for name in names}
    hashes = {f"{part}_hash": part_hash(case, part) for part in PARTS}
    return digest({name: values[name] for name in values if name not in personal} | hashes)


def part_hash(case: Case, part: Part) -> str:
    values = {name: case[name] for name in PARTS[part]}
    is_empty = all(value is None for value in values.values())
    return str((is_empty and case[f"{part}_hash"]) or digest(values))


def _digest_of(cases: Sequence[Case], *, salted: bool) -> str:
    """An erased row that had no salt counts by its first seal, while it is as it was left."""

    def as_sealed(case: Case) -> str:
        seal = case_seal(case)
        return seal if salted or seal != case["salted_seal"] else case["unsalted_seal"]

    return digest({f"predictions/{case['id']}": as_sealed(case) for case in cases})
