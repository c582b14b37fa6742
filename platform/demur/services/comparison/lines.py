"""The lines of a comparison: each is one model, valued under one profile."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from demur.experiment.challenge import Comparison as Challenge
from demur.experiment.report import Estimate, Verdict
from demur.experiment.revaluing import Lead, ScoredGate, verdict_of
from demur.services.comparison.stored import StoredGate, StoredRun
from demur.services.profiles import ProfileView
from demur.services.views import View


class Line(View):
    """Figures on held-out rows. Those of an event are undefined if a verdict had no labels."""

    name: str
    run_id: int | None = None
    model_id: int | None = None
    event_id: int | None = None
    gate: str | None = None
    tuned_for: str | None = None
    profile_id: int
    profile: str
    revalued: bool = False
    """Whether the gate was tuned for another profile than the one that values it here."""
    cases: int
    rejection_rate: float | None = None
    net_gain: Estimate | None
    verdict: Verdict | None
    utility: float | None
    """Total expected utility, with the gate."""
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
class Entry:
    """A line that is still to be worked out."""

    gate: StoredGate
    run: StoredRun
    tuned_for: ProfileView
    profile: ProfileView

    @property
    def revalued(self) -> bool:
        return self.profile.id != self.tuned_for.id

    @property
    def name(self) -> str:
        run = f"{self.run.name} #{self.run.id}"
        return f"{run}, tuned for {self.tuned_for.title}" if self.revalued else run

    def line(self, scored: dict[int, ScoredGate], reference: "Entry | None") -> Line:
        worth = self._valued(scored).valuation() if self.revalued else self.gate.reported
        return Line(
            **dict(worth),
            name=self.name,
            run_id=self.run.id,
            model_id=self.gate.id,
            gate=self.gate.gate,
            tuned_for=self.tuned_for.title,
            profile_id=self.profile.id,
            profile=self.profile.title,
            revalued=self.revalued,
            cases=self.gate.cases,
            rejection_rate=self.gate.rejection_rate,
            money=_money(self.profile, worth.net_gain),
            reference=reference.name if reference else None,
            lead=self._valued(scored).lead_over(reference._valued(scored)) if reference else None,
        )

    def _valued(self, scored: dict[int, ScoredGate]) -> ScoredGate:
        return scored[self.gate.id].under(self.profile.utilities.build())


def references(entries: list[Entry], model_id: int | None) -> list[Entry | None]:
    """For each entry, another on the same rows and under the same profile to pair it with."""
    chosen: dict[object, Entry] = {}
    for entry in sorted(entries, key=lambda entry: (entry.gate.id != model_id, entry.revalued)):
        chosen.setdefault((entry.profile.id, entry.run.sample), entry)
    found = [chosen[entry.profile.id, entry.run.sample] for entry in entries]
    return [None if other is entry else other for entry, other in zip(entries, found, strict=True)]


def event_lines(
    event: StoredEvent, profiles: dict[int, ProfileView], picked: Collection[int]
) -> Iterator[Line]:
    """The live model and its challenger, on the window that was sealed from both."""
    if event.comparison is None:
        return
    by_profile = {each.profile_id: each for each in event.comparison.profiles}
    live, challenger = (
        f"{event.deployment}, event {event.id}: {role}" for role in ("live model", "challenger")
    )
    for profile_id in event.profile_ids(picked):
        both, profile = by_profile[profile_id], profiles[profile_id]
        lead = Lead(net_gain=None, utility=both.difference)
        for name, worth, paired in ((live, both.before, False), (challenger, both.after, True)):
            yield Line(
                name=name,
                event_id=event.id,
                profile_id=profile.id,
                profile=profile.title,
                cases=event.comparison.cases,
                net_gain=worth.net_gain,
                verdict=verdict_of(worth.net_gain) if worth.net_gain else None,
                utility=worth.utility,
                money=_money(profile, worth.net_gain),
                reference=live if paired else None,
                lead=lead if paired else None,
            )


def _money(profile: ProfileView, gain: Estimate | None) -> Estimate | None:
    if gain is None or (value := profile.in_money(gain.value)) is None:
        return None
    return Estimate(value=value, low=profile.in_money(gain.low), high=profile.in_money(gain.high))
