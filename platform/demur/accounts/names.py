"""The names of people and teams. No two may look alike, and a former name is never passed on."""

import unicodedata
from functools import cache

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from demur.accounts.requests import normalised, visible
from demur.accounts.tables import Team, User
from demur.errors import ConflictError
from demur.store.audit import Action
from demur.store.tables import AuditEvent

_LOOK_ALIKES = str.maketrans("I1|0", "lllO")


def is_named(name: str) -> ColumnElement[bool]:
    """Whether a user has this name, however its letter case, accents and spaces were typed."""
    return func.lower(User.name).in_([func.lower(name), func.lower(normalised(name))])


def require_free(
    session: Session, table: type[User | Team], name: str, own_id: int | None = None
) -> None:
    """Refuse a name that looks like another's. The caller must hold the lock "people"."""
    present = session.execute(select(table.id, table.name))
    taken = [other for row_id, other in present if row_id != own_id]
    if table is User:
        taken.append("Demur")  # Workers go by this name in the audit log.
    wanted = _skeletons(name)
    for other in taken:
        if _skeletons(other) & wanted:
            alike = "" if other.lower() == name.lower() else f", since it looks like {other!r}"
            raise ConflictError(f"The name {name!r} is taken already{alike}.")
    for row_id, former in session.execute(former_names(table)):
        if row_id != own_id and _skeletons(former) & wanted:
            raise ConflictError(
                f"The name {name!r} is taken already: it was once in use, as {former!r}."
            )


def former_names(table: type[User | Team]) -> Select[int, str]:
    query = select(AuditEvent.subject_id, AuditEvent.detail["was"].as_string())
    renames = query.filter_by(subject=table.__tablename__, action=Action.RENAMED.value)
    return renames.order_by(AuditEvent.id)


def _skeletons(name: str) -> set[str]:
    """How a name looks, as it is written and in lower case. Names that share one are confusable."""
    plain = unicodedata.normalize("NFKD", visible(name))
    return {
        "".join(map(_prototype, text)).translate(_LOOK_ALIKES).casefold()
        for text in (plain, plain.casefold())
    }


@cache
def _prototype(character: str) -> str:
    """The ASCII that Unicode's table of confusables gives for a character, if it gives any."""
    if character.isascii():
        return character
    from confusable_homoglyphs.confusables import is_confusable  # It loads a large table.

    found = is_confusable(character, greedy=True) or []
    alike = (each["c"] for entry in found for each in entry["homoglyphs"])
    return next((text for text in alike if text.isascii()), character)
