"""Removing the personal parts of logged cases, so that their seals and all figures stay true."""

from collections.abc import Iterator, Sequence
from typing import Any
from uuid import uuid4

from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from demur.serving.group_tallies import places_of
from demur.serving.sealing import case_seal, is_unsalted, part_hash, sealed_cases
from demur.serving.settling import BATCH_ROWS
from demur.serving.tables import (
    PARTS,
    DeploymentRow,
    ErasedPartRow,
    Part,
    PredictionRow,
    UnlabelledRow,
)
from demur.serving.tallies import Counting
from demur.store.chain import digest
from demur.store.database import among, lock
from demur.store.findings import each_row


def erase_parts(
    session: Session,
    deployment: DeploymentRow,
    erasure_id: int,
    prediction_ids: Sequence[int],
    parts: Sequence[Part],
) -> None:
    """`parts` begin with the inputs. A part that has gone already is passed over."""
    lock(session, "settling", deployment.id)
    counting = Counting.of(session, deployment)
    for start in range(0, len(prediction_ids), BATCH_ROWS):
        ids = prediction_ids[start : start + BATCH_ROWS]
        owner = {"deployment_id": deployment.id, "erasure_id": erasure_id}
        if kept := [owner | each for each in _what_stays(session, counting, ids, parts)]:
            session.execute(insert(ErasedPartRow), kept)
        emptied = {name: None for part in parts for name in PARTS[part]}
        session.execute(update(PredictionRow).where(among(PredictionRow.id, ids)).values(emptied))
        listed = UnlabelledRow.rejected.in_([False, True]), among(UnlabelledRow.prediction_id, ids)
        queued = update(UnlabelledRow).filter_by(deployment_id=deployment.id).where(*listed)
        session.execute(queued.values(priority=None))


def parts_digest(session: Session, erasure_id: int) -> str:
    """Of all that stands in for the parts that one erasure removed."""
    query = select(ErasedPartRow.__table__).filter_by(erasure_id=erasure_id)
    rows = (row._mapping for row in each_row(session, query))
    return digest({f"{row['part']}/{row['prediction_id']}": digest(dict(row)) for row in rows})


def _what_stays(
    session: Session, counting: Counting, ids: Sequence[int], parts: Sequence[Part]
) -> Iterator[dict[str, Any]]:
    banded = select(PredictionRow.id, counting.band).where(among(PredictionRow.id, ids))
    bands, places = dict(session.execute(banded).all()), places_of(session, counting, ids)
    salts = []
    for stored in sealed_cases(session, ids):
        case, seals = dict(stored), {}
        if is_unsalted(stored):
            case |= {f"{part}_salt": uuid4() for part in PARTS}
            seals = {"unsalted_seal": case_seal(stored), "salted_seal": case_seal(case)}
            salts.append({"id": case["id"], "id_salt": case["id_salt"]})
        counted = {"band": bands[case["id"]], "places": places.get(case["id"]), **seals}
        for part in (part for part in parts if not case[f"{part}_hash"]):
            own = {"prediction_id": case["id"], "part": part, "hash": part_hash(case, part)}
            yield own | (counted if part == "inputs" else {})
    if salts:
        session.execute(update(PredictionRow), salts)
