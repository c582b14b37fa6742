"""The alerts for what has stopped coming. They go by when things arrived, not by a case's time."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise

from sqlalchemy import func, literal, select, true

from demur.monitoring.troubles import Trouble, Watched, detects
from demur.serving.labels import latest_label
from demur.serving.tables import IS_SPOT_CHECK, LabelRow, OutcomeRow, PredictionRow

_HOUR = timedelta(hours=1)
_HISTORY = timedelta(days=35)
_A_FULL_WEEK = timedelta(days=8)
_A_WEEKEND = timedelta(days=3)
_BUSY_HOURS = 24
_LATEST_CHECKS = 200
_FEWEST_MISSING = 5
_MOST_MISSING = 0.2


@detects("missing spot checks", "The spot checks are coming back.", of_version=True)
def missing_spot_checks(now: Watched) -> Iterator[Trouble]:
    days, row = now.settings.label_days, PredictionRow
    query = select(latest_label(row.id).is_(None).label("missing"), row.created_at)
    can_be_labelled = IS_SPOT_CHECK, row.case_id.is_not(None)
    due = query.where(*can_be_labelled, row.created_at < now.now - timedelta(days=days))
    checks, strictness = now.latest(_LATEST_CHECKS, due), now.strictness("missing spot checks")
    missing = checks[checks["missing"].eq(True)]
    enough = len(missing) >= strictness * max(_FEWEST_MISSING, _MOST_MISSING * len(checks))
    if enough and now.settings.spot_checks:
        expiry = " A case leaves the queue when its inputs expire." * bool(now.deployment.keep_days)
        yield Trouble(
            f"Spot checks are not coming back. Of the latest {len(checks):,} that are over "
            f"{_spelled(timedelta(days=days))} old, {len(missing):,} have no label.",
            missing["created_at"].iloc[0],
            "Work the review queue, or send the labels of the cases that have `spot_check` set. "
            f"Without them, a rise in wrong answers may go unseen.{expiry}",
        )


@detects("no cases", "Cases are coming again.", of_version=False)
def no_cases(now: Watched) -> Iterator[Trouble]:
    newest = select(func.max(PredictionRow.created_at)).filter_by(deployment_id=now.deployment.id)
    if (last := now.session.scalar(newest)) is None:
        return
    silence, given = now.now - last, now.settings.quiet_hours
    if silence > (given or 1) * _HOUR and (given or silence > _usual_pause(now, last)):
        yield Trouble(
            f"No case has come for {_spelled(silence)}.",
            last,
            "Check the service that sends the cases, and its token. If the pause is planned, "
            "allow for it in the deployment's monitoring settings, or archive the deployment.",
        )


@detects("no labels", "Labels are coming again.", of_version=False)
def no_labels(now: Watched) -> Iterator[Trouble]:
    newest = select(func.max(OutcomeRow.label_id)).filter_by(deployment_id=now.deployment.id)
    last = now.session.scalar(select(LabelRow.created_at).filter_by(id=newest.scalar_subquery()))
    if last is None:
        return
    due, row = now.now - timedelta(days=now.settings.label_days), PredictionRow
    waiting = select(row.id).filter_by(deployment_id=now.deployment.id)
    waiting = waiting.where(row.created_at > last, row.created_at < due)
    if now.session.scalar(waiting.where(row.rejected | IS_SPOT_CHECK).limit(1)):
        yield Trouble(
            f"No label has come for {_spelled(now.now - last)}, though cases wait for one.",
            last,
            "Check whoever or whatever sends the labels. Until they come again, only the "
            "expected figures are up to date.",
        )


def _usual_pause(now: Watched, last: datetime) -> timedelta:
    """Twice the longest recent pause. A young deployment may not have seen its longest yet."""
    hours = (
        func.generate_series(last - _HISTORY, last, _HOUR).table_valued("start").render_derived()
    )
    own = select(PredictionRow.created_at).filter_by(deployment_id=now.deployment.id)
    within = own.where(
        PredictionRow.created_at >= hours.c.start,
        PredictionRow.created_at < hours.c.start + literal(_HOUR),
    )
    one = within.limit(1).lateral()
    busy = sorted(now.session.scalars(select(hours.c.start).join_from(hours, one, true())))
    longest = max((later - earlier for earlier, later in pairwise(busy)), default=_HOUR)
    if len(busy) < _BUSY_HOURS:
        return max(2 * longest, _A_FULL_WEEK)
    return max(2 * longest, _A_WEEKEND if last - busy[0] < _A_FULL_WEEK else _HOUR)


def _spelled(span: timedelta) -> str:
    for unit, size in (("days", 24 * _HOUR), ("hours", _HOUR), ("minutes", _HOUR / 60)):
        if span >= 2 * size:
            return f"{span / size:,.0f} {unit}"
    return f"{span.total_seconds():.0f} seconds"
