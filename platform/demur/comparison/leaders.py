"""The model that delivers most under each profile, and whether its lead is more than chance."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from demur.comparison.lines import Line, PendingLine
from demur.experiment.report import Estimate
from demur.method.valuation import Decisions
from demur.store.views import View


class Leader(View):
    best: Line
    runner_up: Line | None
    lead: Estimate | None
    """The best line's lead over the runner-up in delivered utility, if they share their rows."""
    among: int
    """How many lines were ranked."""


def leaders(
    lines: Sequence[Line],
    entries: Sequence[PendingLine],
    decisions: Mapping[int, Decisions],
    known: Mapping[tuple[int, str, str], Estimate],
) -> list[Leader]:
    """`lines` are grouped by profile. Of equal ones, the first that was picked leads.

    `known` holds the leads between a sweep's lines, by their profile and their names.
    """
    entry_of = {(entry.gate.id, entry.profile.id): entry for entry in entries}

    def lead(best: Line, other: Line) -> Estimate | None:
        if best.sweep_id:
            return known.get((best.profile_id, best.name, other.name))
        if best.event_id and best.event_id == other.event_id:
            return _challengers_lead(best) or _reversed(_challengers_lead(other))
        one, two = (entry_of.get((line.model_id or 0, line.profile_id)) for line in (best, other))
        if one is None or two is None or one.run.sample != two.run.sample:
            return None
        return Estimate.of(one.valued(decisions).lead_over(two.valued(decisions)))

    found = []
    ranked = (line for line in lines if line.delivered and not line.mismatched)
    for _, group in groupby(ranked, lambda line: line.profile_id):
        best, *rest = sorted(
            group, key=lambda line: -(line.delivered.value if line.delivered else 0)
        )
        second = next(iter(rest), None)
        margin = lead(best, second) if second else None
        found.append(Leader(best=best, runner_up=second, lead=margin, among=1 + len(rest)))
    return found


def _challengers_lead(line: Line) -> Estimate | None:
    return line.lead.delivered if line.lead else None


def _reversed(lead: Estimate | None) -> Estimate | None:
    if lead is None:
        return None
    low, high = (None if end is None else -end for end in (lead.high, lead.low))
    return Estimate(value=-lead.value, low=low, high=high)
