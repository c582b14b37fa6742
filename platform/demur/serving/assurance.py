"""The live version's figures for each group, and whether it keeps what its run promised."""

from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np
from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.experiment.report import LimitFigures
from demur.method.bands import BANDS, ScoreBands
from demur.method.gaps import SMALL_GROUP, Group, gaps, group_name
from demur.method.intervals import Interval
from demur.method.limits.promises import Check, Status, check_error, check_limits, check_worth
from demur.method.realised import realised, realised_error, rejection_rate
from demur.method.tallies import TALLY, Tallies, labelled, of_decision
from demur.profiles.profiles import ProfileView
from demur.profiles.tables import ProfileRow
from demur.runs.tables import ModelRow
from demur.serving.deployments import VersionView
from demur.serving.group_tallies import KEYS, SUMS, groupings, stored_sums
from demur.serving.tables import GroupTallyRow
from demur.serving.tallies import Counting
from demur.store.views import View


class LiveEstimate(View):
    """A figure with its 95% interval. All three are null while it is unknown."""

    realised: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of_interval(cls, found: Interval | None) -> Self:
        return cls(realised=found.value, low=found.low, high=found.high) if found else cls()


class LiveGroup(View):
    column: str
    value: str | None = Field(description="Null for a missing value, and for the `new` ones.")
    new: bool = Field(description="Whether these are the cases with values that the run never saw.")
    cases: int
    labelled: int
    small: bool
    rejection_rate: LiveEstimate
    accepted_error: LiveEstimate
    delivered: LiveEstimate

    @property
    def group(self) -> Group:
        name = group_name(self.value, new=self.new)
        figures = self.rejection_rate, self.accepted_error, self.delivered
        found = (
            None if f.realised is None else Interval(f.realised, f.low, f.high) for f in figures
        )
        return Group(self.column, name, self.cases, *found)


class PromiseCheck(View):
    promise: str = Field(
        description="`delivered`, `max_rejected`, `max_error` or `accepted_error`."
    )
    status: Status
    summary: str


class Assurance(View):
    cost: LiveEstimate = Field(
        description="The live version's cost per case, if its profile has costs."
    )
    limits: LimitFigures = Field(description="The limits of the live version's run.")
    promises: list[PromiseCheck] = Field(description="Each promise of that run, on the live cases.")
    keeps_promises: bool | None = Field(
        description="False if one is clearly broken, true if all are kept, and otherwise null."
    )
    groups: list[LiveGroup] = Field(
        description="The live version's cases that a worker has counted."
    )
    group_gaps: list[str] = Field(description="The gaps that are more than chance, in sentences.")

    @property
    def promises_verdict(self) -> str:
        if self.keeps_promises is None:
            if any(check.status == "unclear" for check in self.promises):
                return "It may not keep its promises: a figure is past one, but within chance."
            return "Whether it keeps its promises is not known yet."
        if not self.keeps_promises:
            return "It does not keep its promises."
        return (
            f"It keeps its promises{'' if self.limits.met else ', which fall short of its limits'}."
        )


def assurance(
    session: Session, counting: Counting, live: VersionView, tallies: Tallies
) -> Assurance:
    """`tallies` are those of the `live` version."""
    query = select(ModelRow.report["limits"], ProfileRow).join(ProfileRow)
    stored, profile = session.execute(query.where(ModelRow.id == live.model_id)).one()
    limits, scale = (
        LimitFigures.model_validate(stored or {}),
        ProfileView.model_validate(profile).scale,
    )
    basis = of_decision(tallies, rejected=False)["basis"].max(initial=0)
    by_group = list(_groups(session, counting, live.number, basis))
    whole, groups = (
        _figures("", None, False, tallies, counting.bands).group,
        [each.group for each in by_group],
    )

    def checked(whole: Group) -> list[Check]:
        checks = check_limits(limits.promised_at_least, whole, groups)
        if (worth := live.promised_delivered).held_out is not None:
            promised = Interval(worth.held_out, worth.low, worth.high)
            checks.insert(0, check_worth(promised, whole.delivered, scale))
        error, unlimited = live.promised_error, limits.promised_at_least.max_error is None
        if error.held_out is not None and unlimited and not _votes(counting, live.number):
            promised = Interval(error.held_out, error.low, error.high)
            checks.append(check_error(promised, whole.accepted_error))
        return checks

    checks = checked(whole)
    if _mostly_guessed(tallies, counting):
        unknown = checked(whole._replace(accepted_error=None, delivered=None))
        checks = [a if a.status == "broken" else b for a, b in zip(checks, unknown, strict=True)]
    statuses = {check.status for check in checks}
    known = "broken" in statuses or statuses == {"kept"}
    return Assurance(
        cost=LiveEstimate.of_interval(
            scale.costs(whole.delivered) if scale and whole.delivered else None
        ),
        limits=limits,
        promises=[PromiseCheck(**check._asdict()) for check in checks],
        keeps_promises=statuses == {"kept"} if known else None,
        groups=by_group,
        group_gaps=gaps(groups, scale),
    )


def _mostly_guessed(tallies: Tallies, counting: Counting) -> bool:
    """Such figures are largely the run's own, so they cannot show that its promises are kept."""
    found = realised_error(tallies, counting.bands)
    return found is not None and 2 * found.unreached > found.cases


def _votes(counting: Counting, version: int) -> bool:
    return version in counting.bands and counting.bands[version].votes


def _groups(session: Session, counting: Counting, version: int, basis: int) -> Iterator[LiveGroup]:
    deployment_id = counting.deployment.id
    if not (own := [each for each in groupings(session, deployment_id) if each.version == version]):
        return
    which = GroupTallyRow.version == version, ~GroupTallyRow.other_upstream
    sums = stored_sums(session, deployment_id, *which)
    every = np.zeros(len(sums), TALLY)
    for name in ("version", "band", "spot_chance", "spot_check"):
        every[name] = [key[KEYS.index(name)] for key in sums]
    every["basis"] = basis * (every["band"] < BANDS)
    for position, name in enumerate(SUMS):
        every[name] = [amounts[position] for amounts in sums.values()]
    columns, places = (np.array([key[part] for key in sums]) for part in (1, 2))
    for grouping in own:
        for place, (value, new) in enumerate(grouping.places):
            tallies = every[(columns == grouping.column) & (places == place)] if sums else every
            if value is not None or tallies["predictions"].any():
                yield _figures(grouping.column, value, new, tallies, counting.bands)


def _figures(
    column: str, value: str | None, new: bool, tallies: Tallies, bands: Mapping[int, ScoreBands]
) -> LiveGroup:
    error, delivered = realised_error(tallies, bands), realised(tallies, bands, "delivered")
    cases = int(tallies["predictions"].sum())
    return LiveGroup(
        column=column,
        value=value,
        new=new,
        cases=cases,
        labelled=int(labelled(tallies).sum()),
        small=cases < SMALL_GROUP,
        rejection_rate=LiveEstimate.of_interval(rejection_rate(tallies)),
        accepted_error=LiveEstimate.of_interval(error.interval if error else None),
        delivered=LiveEstimate.of_interval(delivered.interval if delivered else None),
    )
