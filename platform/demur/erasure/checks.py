"""Checking that whatever is missing from the log was removed by an erasure on record."""

from collections.abc import Iterator

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from demur.erasure.tables import ErasureRow
from demur.serving.erasing import parts_digest
from demur.serving.tables import ErasedPartRow
from demur.store.findings import Finding, check


@check("erased_parts")
def unlogged_removals(session: Session) -> Iterator[Finding]:
    sealed = select(ErasureRow.id, ErasureRow.parts_digest).order_by(ErasureRow.id)
    for erasure_id, digest in session.execute(sealed).all():
        if parts_digest(session, erasure_id) != digest:
            predicate = "no longer matches the list of the cases that it erased"
            yield Finding.about("changed", "erasures", erasure_id, predicate)
    part = ErasedPartRow
    strays = select(part.prediction_id, func.min(part.part)).group_by(part.prediction_id)
    logged = exists().where(ErasureRow.id == part.erasure_id)
    for prediction_id, name in session.execute(strays.where(~logged)).all():
        predicate = f"has had its {name} removed by no erasure on record"
        yield Finding.about("removed", "predictions", prediction_id, predicate)
