"""Finding words in the audit log without reading all of it.

An index of trigrams gives the few events that may hold a rare word. A common word needs no index,
since the latest events soon fill a page.
"""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from demur.store.database import among
from demur.store.rows import Base, Row, tables_of
from demur.store.tables import AuditEvent

SUBJECTS = {name: table for name, table in tables_of(Row).items() if table.has_events}
"""The tables whose rows events are about."""

NAMED = [table for name in SUBJECTS if "name" in (table := Base.metadata.tables[name]).c]
"""Each of these has an index on the trigrams of its names, which a migration must create."""

SUBJECT_NAME = sa.case(
    {
        table.name: sa.select(table.c.name)
        .where(table.c.id == AuditEvent.subject_id)
        .scalar_subquery()
        for table in NAMED
    },
    value=AuditEvent.subject,
)

RARE = 500
_WORDS_LOOKED_UP = 3
_TEXT = "actor || ' ' || action || ' ' || subject || ' ' || detail::text"  # As it is indexed.
_CANDIDATES = " UNION ALL ".join(
    [
        f"SELECT id FROM audit_events WHERE trigrams({_TEXT}) @> trigrams(:word)",
        "SELECT id FROM audit_events WHERE hash = lower(:word)",
        *(
            f"SELECT unnest(ARRAY(SELECT id FROM audit_events WHERE subject = '{table.name}' "
            f"AND subject_id = named.id LIMIT :most)) FROM {table.name} AS named "
            "WHERE trigrams(name) @> trigrams(:word)"
            for table in NAMED
        ),
    ]
)


def holding(session: Session, words: list[str]) -> list[sa.ColumnElement[bool]]:
    """The conditions that an event has each word in its text or its subject's name, or as hash."""
    told = AuditEvent.actor, AuditEvent.action, AuditEvent.subject
    text = sa.func.concat_ws(" ", *told, sa.cast(AuditEvent.detail, sa.Text))
    wanted: list[sa.ColumnElement[bool]] = [
        text.icontains(word, autoescape=True)
        | SUBJECT_NAME.icontains(word, autoescape=True)
        | (AuditEvent.hash == word.lower())
        for word in words
    ]
    longest = sorted((word for word in words if len(word) >= 3), key=len, reverse=True)
    for word in longest[:_WORDS_LOOKED_UP]:
        query = sa.text(f"{_CANDIDATES} LIMIT :most")
        if len(ids := session.scalars(query, {"word": word, "most": RARE + 1}).all()) <= RARE:
            return [among(AuditEvent.id, ids), *wanted]
    return wanted
