"""The alerts for a share that has risen: of wrong answers among the accepted, and of rejections."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from sqlalchemy import select

from demur.method.error_watch import Source
from demur.method.limits.promises import capacity_allowed
from demur.method.sequential import SHARE_THRESHOLD, standing_rise
from demur.monitoring.accepted_answers import AcceptedAnswers
from demur.monitoring.requests import AlertKind
from demur.monitoring.scopes import Scope, in_each_scope
from demur.monitoring.troubles import Trouble, Watched, detects
from demur.serving.tables import PredictionRow
from demur.wording import percent

_LATEST_CASES = 5000
_FEWEST_IN_GROUP = 10

_READ = {
    "spot checks": "spot checks",
    "other labels": "labelled accepted answers",
    "known errors": "accepted answers",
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
    find = partial(_more_errors, AcceptedAnswers(now, allowed), against)
    if limit.max_error is not None:
        yield from in_each_scope(now, "accepted error", find)
    elif trouble := find(Scope()):
        yield trouble


def _more_errors(answers: AcceptedAnswers, against: str, scope: Scope) -> Trouble | None:
    now = answers.now
    key: tuple[AlertKind, str] = "accepted error", scope.where
    found = now.at_any_strictness(*key, partial(answers.rise, scope))
    if not found and (alert := now.open.get(key)) and (last := alert.last_case):
        # The rise has left the latest cases. It stands unless its labels were corrected.
        then = now.at_any_strictness(*key, partial(answers.rise, scope, end=last))
        found = then if then and not answers.have_recovered(scope, last, then[0]) else None
    if not found:
        return None
    source, cases = found
    return Trouble(
        f"The error among accepted answers has risen{scope.where}. {_read(source, cases, against)}",
        cases["time"].iloc[0],
        "To find the cause, look at the wrong answers, any groups, and the drift. Then "
        "retrain, roll back, or have people check the accepted answers until it is mended.",
        last_case=int(cases["id"].iloc[-1]),
    )


def _read(source: Source, cases: pd.DataFrame, against: str) -> str:
    wrong, foreign = cases["wrong"].sum(), cases["other_upstream"].eq(True).sum()
    said = {
        f"{'' if cases['labelled'].all() else 'At least '}{wrong:,} of {len(cases):,} "
        f"{_READ[source]} were wrong ({wrong / len(cases):.1%}), against {against}.": True,
        "They are taken not to have been chosen for being wrong.": source == "other labels",
        f"Another version of your model gave {foreign:,} of them.": foreign,
    }
    return " ".join(sentence for sentence, holds in said.items() if holds)


@detects("capacity", "The share rejected is back within its limit.", of_version=True)
def capacity(now: Watched) -> Iterator[Trouble]:
    if (limit := now.limits.max_rejected) is not None:
        latest = now.latest(_LATEST_CASES, select(PredictionRow.rejected))
        yield from in_each_scope(now, "capacity", partial(_more_rejections, now, limit, latest))


def _more_rejections(
    now: Watched, limit: float, latest: pd.DataFrame, scope: Scope
) -> Trouble | None:
    cases = latest[scope.holds(latest)]
    flags, threshold = cases["rejected"].to_numpy(bool), scope.strictness * SHARE_THRESHOLD
    allowed = capacity_allowed(limit, now.limits.rows * len(cases) / max(len(latest), 1))
    rise = now.at_any_strictness(
        "capacity", scope.where, lambda level: standing_rise(flags, allowed, level * threshold)
    )
    if not rise:
        # A group whose cases no longer come, or can no longer be told, has shown no recovery.
        if scope.where and (alert := now.open.get(("capacity", scope.where))):
            later = flags[cases["id"] > alert.last_case]
            if len(later) < _FEWEST_IN_GROUP or later.mean() > allowed:
                return Trouble.of(alert)
        return None
    since = cases[rise.start :]
    return Trouble(
        f"More cases go to review than there is capacity for{scope.where}. "
        f"{since['rejected'].sum():,} of {len(since):,} were rejected "
        f"({since['rejected'].mean():.1%}), against the limit of {percent(limit)}.",
        since["time"].iloc[0],
        "Look at the drift to see why the cases are harder. Add reviewers for now, or "
        "retrain, which sets the cut afresh.",
        last_case=int(cases["id"].iloc[-1]),
    )
