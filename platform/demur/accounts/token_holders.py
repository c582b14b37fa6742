"""Who holds an API token. It is asked at every request, so a revoked token stops at once.

A single prediction asks within the statement that logs it, which saves a round trip. Until then its
caller is only *presumed* to be as at the token's last use.
"""

from dataclasses import replace
from threading import Lock

from cachetools import LRUCache

from demur.accounts.caller import Caller
from demur.accounts.requests import OVERSEERS
from demur.accounts.sign_in import hashed
from demur.errors import UnknownCallerError
from demur.store.database import Database

# What `as_caller` finds, in one statement.
_HOLDER = f"""(
    SELECT users.id, users.name, users.role, ARRAY(
        SELECT ARRAY[teams.id::text, teams.name]
        FROM teams LEFT JOIN memberships ON team_id = teams.id AND user_id = users.id
        WHERE user_id IS NOT NULL OR users.role IN {OVERSEERS}
        ORDER BY user_id IS NULL, teams.id
    )
    FROM api_tokens JOIN users ON users.id = user_id
    WHERE secret_hash = %(token)s AND revoked_at IS NULL AND active
) AS holder"""

STILL_HOLDS = f"(%(holder)s::text IS NULL OR %(holder)s = (SELECT holder::text FROM {_HOLDER}))"
"""The SQL condition that a caller is as presumed. Its parameters are `Caller.presumed`."""
NOBODY_PRESUMED = {"token": None, "holder": None}

_last_seen: LRUCache[tuple[Database, str], Caller] = LRUCache(1000)
_last_seen_lock = Lock()


def caller_of_token(db: Database, secret: str) -> Caller | None:
    return _look_up(db, hashed(secret))


def presumed_caller(db: Database, secret: str) -> Caller | None:
    """Only for a service that checks `STILL_HOLDS`, or else uses the `confirmed` caller."""
    with _last_seen_lock:
        known = _last_seen.get((db, token := hashed(secret)))
    return known or _look_up(db, token)


def confirmed(caller: Caller) -> Caller:
    found = _look_up(caller.db, caller.presumed["token"]) if caller.presumed else caller
    if found is None:
        raise UnknownCallerError
    return found


def _look_up(db: Database, token: str) -> Caller | None:
    row = db.first_row(f"SELECT holder::text, * FROM {_HOLDER}", {"token": token})
    with _last_seen_lock:
        _last_seen.pop((db, token), None)
        if row is None:
            return None
        holder, user_id, name, role, pairs = row
        teams = {int(team_id): team for team_id, team in pairs}
        found = Caller(db, user_id, name, role, teams, next(iter(teams), None))
        if found.can_write:  # Nobody is refused on a presumption.
            _last_seen[db, token] = replace(found, presumed={"token": token, "holder": holder})
    return found
