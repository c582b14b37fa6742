"""The lines of a comparison: each is one model, valued under one profile."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from demur.comparison.stored import ComparedProfile, StoredGate, StoredRun
from demur.experiment.challenge import Challenge as Challenge
from demur.experiment.report import Estimate
from demur.method.intervals import Verdict
from demur.method.valuation import Decisions, Valuation, value
from demur.profiles.profiles import ProfileView
from demur.store.views import View


class Lead(View):
    """One model's figures minus another's, paired by row."""

    delivered: Estimate | None = None
    net_gain: Estimate | None = None
    utility: Estimate | None = None


class Line(View):
    """A model's held-out figures. An event's are undefined if its window had too few labels."""

    name: str
    run_id: int | None = None
    model_id: int | None = None
    event_id: int | None = None
    sweep_id: int | None = None
    sweep_setting: int | None = None
    splits: int = 1
    """How many splits its figures are the mean of."""
    gate: str | None = None
    tuned_for: str | None = None
    profile_id: int
    profile: str
    revalued: bool = False
    """Whether the gate was tuned for another profile than the one that values it here."""
    cases: int
    rejection_rate: float | None = None
    delivered: Estimate | None
    """Delivered utility, by which the lines are ranked."""
    cost: Estimate | None
    """The same as a cost per case in the profile's currency, if it came from costs."""
    beats_constant: bool | None = None
    """Whether the classifier is clearly better than a constant answer, under its own profile."""
    mismatched: bool = False
    """Whether the run's last replay did not match. Such a line is never named the best."""
    misses_limits: bool = False
    """Whether the model does not meet its run's limits."""
    net_gain: Estimate | None
    verdict: Verdict | None
    utility: float | None
    """Expected utility with the gate, which cannot compare different classifiers."""
    money: Estimate | None
    """The net gain in the profile's currency per 1,000 cases, if it came from costs."""
    reference: str | None = None
    """The name of the line that this one is paired with."""
    lead: Lead | None = None


class StoredEvent(View):
    id: int
    deployment: str
    status: str
    run_id: int | None
    comparison: Challenge | None

    def profile_ids(self, picked: Collection[int]) -> list[int]:
        """The deployment's own profile, and those of the picked that the event was valued under."""
        every = [each.profile_id for each in self.comparison.profiles] if self.comparison else []
        return every[:1] + [each for each in every[1:] if each in picked]


@dataclass(frozen=True)
class PendingLine:
    """A line whose figures have not been computed yet."""

    gate: StoredGate
    run: StoredRun
    tuned_for: ComparedProfile
    profile: ComparedProfile

    @property
    def revalued(self) -> bool:
        return self.profile.id != self.tuned_for.id

    @property
    def name(self) -> str:
        run = f"{self.run.name} #{self.run.id}"
        return f"{run}, tuned for {self.tuned_for.label}" if self.revalued else run

    def line(self, decisions: Mapping[int, Decisions], reference: "PendingLine | None") -> Line:
        gate = self.gate
        delivered = Estimate(value=gate.delivered, low=gate.delivered_low, high=gate.delivered_high)
        gain = Estimate(value=gate.net_gain, low=gate.low, high=gate.high)
        verdict, utility = gate.verdict, gate.utility
        if self.revalued:
            worth = self.valued(decisions)
            delivered, gain = Estimate.of(worth.delivered), Estimate.of(worth.net_gain)
            verdict, utility = worth.verdict, worth.decisions.mean(worth.expected)
        return Line(
            name=self.name,
            run_id=self.run.id,
            model_id=gate.id,
            gate=gate.gate,
            tuned_for=self.tuned_for.label,
            profile_id=self.profile.id,
            profile=self.profile.label,
            revalued=self.revalued,
            cases=gate.cases,
            rejection_rate=gate.rejection_rate,
            delivered=delivered,
            cost=as_cost(self.profile, delivered),
            beats_constant=gate.beats_constant,
            mismatched=gate.mismatched,
            misses_limits=gate.misses_limits,
            net_gain=gain,
            verdict=verdict,
            utility=utility,
            money=as_money(self.profile, gain),
            reference=reference.name if reference else None,
            lead=_lead(self.valued(decisions), reference.valued(decisions)) if reference else None,
        )

    def valued(self, decisions: Mapping[int, Decisions]) -> Valuation:
        return value(decisions[self.gate.id], self.profile.utilities.build())


def references(entries: list[PendingLine], model_id: int | None) -> list[PendingLine | None]:
    """For each entry, another on the same rows and under the same profile to pair it with."""
    chosen: dict[object, PendingLine] = {}
    for entry in sorted(
        entries, key=lambda e: (e.gate.id != model_id, e.gate.mismatched, e.revalued)
    ):
        chosen.setdefault((entry.profile.id, entry.run.sample), entry)
    found = [chosen[entry.profile.id, entry.run.sample] for entry in entries]
    return [None if other is entry else other for entry, other in zip(entries, found, strict=True)]


def event_lines(
    event: StoredEvent, profiles: dict[int, ComparedProfile], picked: Collection[int]
) -> Iterator[Line]:
    """The live model and its challenger, on the window that was held out from both."""
    if event.comparison is None:
        return
    by_profile = {each.profile_id: each for each in event.comparison.profiles}
    live, challenger = (
        f"{event.deployment}, event {event.id}: {role}" for role in ("live model", "challenger")
    )
    for profile_id in event.profile_ids(picked):
        both, profile = by_profile[profile_id], profiles[profile_id]
        by_delivered = event.comparison.measure == "delivered utility"
        lead = Lead(delivered=both.difference) if by_delivered else Lead(utility=both.difference)
        for name, worth, paired in ((live, both.before, False), (challenger, both.after, True)):
            yield Line(
                name=name,
                event_id=event.id,
                profile_id=profile.id,
                profile=profile.label,
                cases=event.comparison.cases,
                delivered=worth.delivered,
                cost=as_cost(profile, worth.delivered),
                net_gain=worth.net_gain,
                verdict=worth.net_gain.direction if worth.net_gain else None,
                utility=worth.utility,
                money=as_money(profile, worth.net_gain),
                reference=live if paired else None,
                lead=lead if paired else None,
            )


def _lead(own: Valuation, other: Valuation) -> Lead:
    return Lead(
        delivered=Estimate.of(own.lead_over(other)),
        net_gain=Estimate.of(own.gain_over(other)),
        utility=Estimate.of(own.decisions.difference(own.expected, other.expected)),
    )


def as_cost(profile: ProfileView, worth: Estimate | None) -> Estimate | None:
    if worth is None or (cost := profile.cost_per_case(worth.value)) is None:
        return None
    low, high = (profile.cost_per_case(end) for end in (worth.high, worth.low))
    return Estimate(value=cost, low=low, high=high)


def as_money(profile: ProfileView, gain: Estimate | None) -> Estimate | None:
    if gain is None or (money := profile.in_money(gain.value)) is None:
        return None
    return Estimate(value=money, low=profile.in_money(gain.low), high=profile.in_money(gain.high))
