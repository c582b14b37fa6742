"""Who holds an API token. It is asked at every request, so revoking or expiry acts at once.

A single prediction asks within the statement that logs it, which saves a round trip. Until then its
caller is only *presumed* to be as at the token's last use.
"""

from dataclasses import replace
from threading import Lock

from cachetools import LRUCache

from demur.accounts.caller import Caller, TokenLimit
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
        AND (expires_at IS NULL OR expires_at > now())
) AS holder"""

# A token's terms never change, so a presumed caller's need no second look.
_HOLDER_AND_TERMS = f"""
    SELECT holder::text, holder.*, expires_at, scope, deployment_id, deployments.team_id,
        CASE WHEN archived_at IS NULL THEN deployments.name END
    FROM {_HOLDER}, api_tokens LEFT JOIN deployments ON deployments.id = deployment_id
    WHERE secret_hash = %(token)s
"""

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
    row = db.first_row(_HOLDER_AND_TERMS, {"token": token})
    with _last_seen_lock:
        _last_seen.pop((db, token), None)
        if row is None:
            return None
        holder, user_id, name, role, pairs, expires_at, scope, deployment_id, owner, named = row
        limit = TokenLimit(deployment_id, named, scope) if deployment_id else None
        teams = {int(key): team for key, team in pairs if limit is None or int(key) == owner}
        first = next(iter(teams), None)
        found = Caller(db, user_id, name, role, teams, first, expires_at=expires_at, limit=limit)
        if found.can_write:  # Nobody is refused on a presumption.
            _last_seen[db, token] = replace(found, presumed={"token": token, "holder": holder})
    return found
