"""Whether a model keeps its promises on cases that it was not fitted to."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from demur.method.gaps import Group, widening_for
from demur.method.intervals import Interval
from demur.method.money import CostScale
from demur.wording import amount, percent, with_bounds

Status = Literal["kept", "broken", "unclear", "unknown"]
"""`unclear` is past the promise, but within chance of it. `unknown` lacks the cases to tell."""

_FIT_ERRORS = 2.0


class Promised(NamedTuple):
    """The limits that a model was fitted to keep. `rows` is how many set its cut."""

    max_rejected: float | None
    max_error: float | None
    by_group: bool
    rows: int
    lesser: bool = False
    """Whether `max_error` is only the best that could be promised, and not the team's limit."""


class Check(NamedTuple):
    promise: str
    status: Status
    summary: str


def check_limits(promised: Promised, whole: Group, groups: Sequence[Group] = ()) -> list[Check]:
    """A check of each limit on all the cases, and of any group that clearly breaks one."""
    checks = list(_checks(promised, whole, 1.0, 1.0))
    for group in groups if promised.by_group else ():
        share = group.cases / max(whole.cases, 1)
        found = _checks(promised, group, share, widening_for(len(groups))) if share else ()
        checks += [check for check in found if check.status == "broken"]
    return checks


def check_worth(promised: Interval, found: Interval | None, scale: CostScale | None) -> Check:
    """Whether the model delivers what its run did on the held-out rows."""

    def told(worth: Interval) -> str:
        if scale:
            return with_bounds(*scale.costs(worth), amount, scale.currency)
        return with_bounds(*worth, "{:.3f}".format)

    subject = "The cost per case" if scale else "Delivered utility"
    if found is None:
        return Check(
            "delivered", "unknown", f"{subject} is not known yet. Its run had {told(promised)}."
        )
    least = promised.value if promised.low is None else promised.low
    status: Status = "kept" if found.value >= least else "unclear"
    status = "broken" if found.high is not None and found.high < least else status
    relation = {"broken": "clearly worse than", "unclear": "within chance of"}.get(
        status, "in keeping with"
    )
    said = f"{subject} is {told(found)}, which is {relation} its run's {told(promised)}."
    if scale and scale.volume:
        said += f" That is {scale.at_volume(scale.cost(found.value))}."
    return Check("delivered", status, said)


def check_error(promised: Interval, found: Interval | None) -> Check:
    """For a model with no limit on errors: whether it errs as seldom as its run did."""
    status = _status(found, promised.value if promised.high is None else promised.high, 0.0, 1.0)
    against = f"its run's {with_bounds(*promised)}"
    said = _told("The error among accepted answers", found, against, status)
    return Check("accepted_error", status, said)


def capacity_allowed(limit: float, rows: float) -> float:
    """The cut was read off so many rows, so the true share is near the limit, not on it."""
    return limit + _FIT_ERRORS * math.sqrt(limit * (1 - limit) / max(rows, 1))


def _checks(promised: Promised, group: Group, share: float, widening: float) -> Iterator[Check]:
    where = f" where {group.column} is {group.name}" if group.column else ""
    if (limit := promised.max_rejected) is not None:
        allowance = widening * (capacity_allowed(limit, promised.rows * share) - limit)
        status = _status(group.rejection_rate, limit, allowance, widening)
        subject = f"The share sent to review{where}"
        yield Check(
            "max_rejected",
            status,
            _told(subject, group.rejection_rate, f"the limit of {percent(limit)}", status),
        )
    if (limit := promised.max_error) is not None:
        status = _status(group.accepted_error, limit, 0.0, widening)
        subject = f"The error among accepted answers{where}"
        named = f"{'its best promise' if promised.lesser else 'the limit'} of {percent(limit)}"
        yield Check("max_error", status, _told(subject, group.accepted_error, named, status))


def _status(found: Interval | None, limit: float, allowance: float, widening: float) -> Status:
    if found is None:
        return "unknown"
    if found.value <= limit + allowance:
        return "kept"
    low = found.widened(widening).low
    return "broken" if low is not None and low > limit + allowance else "unclear"


def _told(subject: str, found: Interval | None, limit: str, status: Status) -> str:
    if found is None:
        return f"{subject} is not known yet. It will be checked against {limit}."
    relation = {"kept": "in keeping with", "unclear": "within chance of"}.get(
        status, "clearly above"
    )
    return f"{subject} is {with_bounds(*found)}, which is {relation} {limit}."
