from sqlalchemy import func
from sqlalchemy.exc import IntegrityError

from demur.accounts.caller import Caller
from demur.catalogue.hooks import archiving
from demur.catalogue.requests import Annotation
from demur.errors import ConflictError
from demur.store.audit import Action, record
from demur.store.rows import Catalogued


def get_annotation(caller: Caller, table: type[Catalogued], row_id: int) -> Annotation:
    with caller.reading() as session:
        row = caller.get(session, table, row_id)
        return Annotation(tags=row.tags, notes=row.notes, archived=row.archived_at is not None)


def annotate(caller: Caller, table: type[Catalogued], row_id: int, change: Annotation) -> None:
    with caller.changing(table, row_id) as (session, row):
        tags = row.tags if change.tags is None else list(dict.fromkeys(change.tags))
        notes = row.notes if change.notes is None else change.notes
        if (tags, notes) != (row.tags, row.notes):
            row.tags, row.notes = tags, notes
            record(session, caller, Action.ANNOTATED, row, tags=tags, notes=notes)
        if change.archived not in (None, row.archived_at is not None):
            archiving(session, caller, row, bool(change.archived))
            row.archived_at = func.now() if change.archived else None
            try:
                session.flush()
            except IntegrityError:
                raise ConflictError(
                    f"Another {table.noun} has taken this one's name. Archive that one first."
                ) from None
            record(session, caller, Action.ARCHIVED if change.archived else Action.UNARCHIVED, row)
