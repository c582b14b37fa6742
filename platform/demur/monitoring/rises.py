"""The alerts for a share that has risen: of wrong answers among the accepted, and of rejections."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sqlalchemy import ColumnElement, func, select

from demur.method.bands import BANDS
from demur.method.error_watch import Answers, ErrorRise, rise_in_checks, rise_in_others
from demur.method.limits.promises import capacity_allowed
from demur.method.sequential import SHARE_THRESHOLD, standing_rise
from demur.method.tallies import Basis, labelled
from demur.monitoring.troubles import Trouble, Watched, detects
from demur.serving.tables import IS_SPOT_CHECK, OutcomeRow, PredictionRow
from demur.serving.tallies import Counting, judged
from demur.wording import percent

_LATEST_CHECKS = 2000
_LATEST_CASES = 5000
_ACCEPTED = ~PredictionRow.rejected & PredictionRow.answer.is_not(None)

_READ = {
    "spot checks": "{wrong:,} of {count:,} spot checks were wrong ({share:.1%})",
    "other labels": "{wrong:,} of {count:,} labelled accepted answers were wrong ({share:.1%})",
    "known errors": "At least {wrong:,} of {count:,} accepted answers were wrong ({share:.1%})",
}


@detects("accepted error", "The error is back within what is allowed.", of_version=True)
def accepted_error(now: Watched) -> Iterator[Trouble]:
    limit, promise = now.limits.promised_at_least, now.promised_error
    if limit.max_error is not None:
        named = "its run's best promise" if limit.lesser else "its limit"
        allowed, against = limit.max_error, f"{named} of {percent(round(limit.max_error, 4))}"
    elif promise and promise.high is not None:
        allowed = promise.high
        against = f"its run's {promise.held_out:.1%} (at most {promise.high:.1%})"
    else:
        return
    if found := _error_rise(now, allowed):
        rise, cases = found
        wrong, count = int(cases["wrong"].sum()), len(cases)
        read = _READ[rise.source].format(wrong=wrong, count=count, share=wrong / count)
        assumed = " They are taken not to have been chosen for being wrong."
        yield Trouble(
            f"The error among accepted answers has risen. {read}, against {against}."
            + (assumed if rise.source == "other labels" else ""),
            cases["time"].iloc[0],
            "To find the cause, look at the wrong answers, any groups, and the drift. Then "
            "retrain, roll back, or have people check the accepted answers until it is mended.",
        )


@detects("capacity", "The share rejected is back within its limit.", of_version=True)
def capacity(now: Watched) -> Iterator[Trouble]:
    if (limit := now.limits.max_rejected) is None:
        return
    query = select(PredictionRow.rejected)
    cases, allowed = now.latest(_LATEST_CASES, query), capacity_allowed(limit, now.limits.rows)
    for strictness in {1.0, now.strictness("capacity")}:
        flags = cases["rejected"].to_numpy(bool)
        if rise := standing_rise(flags, allowed, strictness * SHARE_THRESHOLD):
            since = cases[rise.start :]
            yield Trouble(
                f"More cases go to review than there is capacity for. {since['rejected'].sum():,} "
                f"of {len(since):,} were rejected ({since['rejected'].mean():.1%}), against the "
                f"limit of {percent(limit)}.",
                since["time"].iloc[0],
                "Look at the drift to see why the cases are harder. Add reviewers for now, or "
                "retrain, which sets the cut afresh.",
            )
            return


def _error_rise(now: Watched, allowed: float) -> tuple[ErrorRise, pd.DataFrame] | None:
    counting = Counting.of(now.session, now.deployment)
    tallies = counting.tallies(now.session)
    own = tallies[(tallies["version"] == now.deployment.version) & (tallies["band"] < BANDS)]
    bands = counting.bands.get(now.deployment.version)
    likely_wrong = np.array(bands.error.by_band if bands else [1.0] * BANDS)
    label = judged(OutcomeRow.label)

    def latest(most: int, which: ColumnElement[bool], newest: int) -> tuple[pd.DataFrame, Answers]:
        """Up to the newest that has a label, since labels come late."""
        wrong = func.coalesce(label != PredictionRow.answer, False).label("wrong")
        query = select(label.is_not(None).label("labelled"), wrong, counting.band.label("band"))
        cases = now.latest(most, query.where(_ACCEPTED, which, PredictionRow.id <= newest))
        has_label, mistaken = (cases[name].to_numpy(bool) for name in ("labelled", "wrong"))
        return cases, Answers(has_label, mistaken, likely_wrong[cases["band"].to_numpy(int)])

    newest = _newest_returned(now) if labelled(own)[own["spot_check"]].any() else 0
    checks, checked = latest(_LATEST_CHECKS, IS_SPOT_CHECK, newest)
    others, answers = latest(_LATEST_CASES, ~IS_SPOT_CHECK, _newest_other(now))
    at_random, share = (own["basis"] == Basis.OTHER_LABELS).all(), now.deployment.spot_share
    for strictness in sorted({1.0, now.strictness("accepted error")}):
        if rise := rise_in_checks(checked, answers, allowed, share, strictness):
            return rise, checks.iloc[rise.rows]
        if rise := rise_in_others(answers, allowed, at_random=at_random, strictness=strictness):
            return rise, others.iloc[rise.rows]
    return None


def _newest_returned(now: Watched) -> int:
    returned = select().where(IS_SPOT_CHECK, judged(OutcomeRow.label).is_not(None))
    return int(max(now.latest(1, returned)["id"], default=0))


def _newest_other(now: Watched) -> int:
    """The newest labelled accepted case that is no spot check, found by the index of outcomes."""
    newest = 0
    for outcome in ("tp", "fp"):
        ids = select(OutcomeRow.prediction_id.label("id"))
        ids = ids.filter_by(deployment_id=now.deployment.id, outcome=outcome)
        some = ids.order_by(OutcomeRow.prediction_id.desc()).limit(_LATEST_CASES).subquery()
        kind = select(~IS_SPOT_CHECK).where(PredictionRow.id == some.c.id).scalar_subquery()
        first = select(some.c.id).where(kind).order_by(some.c.id.desc()).limit(1)
        newest = max(newest, now.session.scalar(first) or 0)
    return newest
