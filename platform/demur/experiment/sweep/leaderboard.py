"""A sweep's leaderboard: each setting's figures, the winner, and the options that mattered."""

from collections.abc import Sequence
from statistics import fmean

from demur.experiment.report import Estimate, Part
from demur.experiment.sweep.effects import OptionEffect, option_effects
from demur.experiment.sweep.plan import Plan
from demur.experiment.sweep.pooling import pairs
from demur.experiment.sweep.trials import REJECTING_ALL, Trial, Trials, by_seed
from demur.method.intervals import Interval
from demur.method.money import CostScale
from demur.wording import amount, counted

_AGAINST_REFERENCE = {
    "helps": "clearly better",
    "hurts": "clearly worse",
    "unclear": "within chance",
}
_NO_WINNER = (
    "The nested protocol scores every row, so none is left to choose on, and no winner is named. "
    "The first line is likely to look better than it is."
)


class Standing(Part):
    """One setting's held-out figures, as means over its splits."""

    setting: int
    name: str
    splits: int
    cases: int
    """How many rows were held out of each split."""
    delivered: Estimate
    cost: Estimate | None
    net_gain: Estimate
    rejection_rate: float
    selection: float
    """Its delivered utility out of fold on the training rows, which is not performance."""
    misses_limits: bool
    """Whether it did so on any split."""
    over_reference: Estimate | None
    """Its lead over the board's `reference`. The intervals hold for all pairs at once."""
    over_next: Estimate | None
    remark: str
    """How it stands against the reference, in a few words."""


class Winner(Part):
    """The setting that did best on one split's training rows, and that split's model."""

    setting: int
    name: str
    run_id: int
    model_id: int
    delivered: Estimate
    """What choosing so delivers: each split chose for itself, and scored its choice once."""
    cost: Estimate | None
    baseline: str
    lead: Estimate
    """Its lead over the `baseline`, which is the better of the decisions that need no model."""
    splits: int
    """How many splits chose: those on which the most settings have a result."""
    agreeing: int
    """How many of them chose this setting."""
    meets_limits: bool


class Board(Part):
    """The settings that divide the rows alike, under one profile, the best first."""

    profile_id: int
    rows: str
    """What sets its rows apart from those of the profile's other boards, if it has any."""
    summary: str
    winner: Winner | None
    reference: int
    """The winning setting, or else the first."""
    standings: list[Standing]
    effects: list[OptionEffect]
    """The option that mattered most comes first."""


def leaderboard(plan: Plan, trials: Trials, profile_id: int, scale: CostScale | None) -> Board:
    splits, settings = trials.splits, sorted(trials.by_setting)
    delivered = {each: splits.mean(trials.deliveries(each)).within(0, 1) for each in settings}
    ranked = sorted(settings, key=lambda setting: -delivered[setting].value)
    winner = None if trials.nested else _winner(plan, trials, scale)
    reference = winner.setting if winner else ranked[0]

    def lead(setting: int, other: int | None) -> Estimate | None:
        if other is None or other == setting:
            return None
        both = trials.deliveries(setting), trials.deliveries(other)
        found = splits.difference(*both, comparisons=pairs(len(settings)))
        return Estimate.of(found) if found else None

    standings = []
    for setting, following in zip(ranked, [*ranked[1:], None], strict=True):
        own = list(trials.by_setting[setting].values())
        against = lead(setting, reference)
        remark = _AGAINST_REFERENCE[against.direction] if against else "no split in common"
        if setting == reference:
            remark = "winner" if winner else "first"
        misses_limits = any(each.source.misses_limits for each in own)
        standings.append(
            Standing(
                setting=setting,
                name=plan.settings[setting].name,
                splits=len(own),
                cases=len(own[0].deliveries),
                delivered=Estimate.of(delivered[setting]),
                cost=_cost(delivered[setting], scale),
                net_gain=Estimate.of(splits.mean({each.source.seed: each.gains for each in own})),
                rejection_rate=fmean(each.rejection_rate for each in own),
                selection=fmean(each.source.selection.delivered for each in own),
                misses_limits=misses_limits,
                over_reference=against,
                remark=f"{remark}, limits not met" if misses_limits else remark,
                over_next=lead(setting, following),
            )
        )
    return Board(
        profile_id=profile_id,
        rows=plan.settings[reference].rows,
        summary=_summary(winner, standings, scale) if winner else _NO_WINNER,
        winner=winner,
        reference=reference,
        standings=standings,
        effects=option_effects(plan, trials, scale),
    )


def _winner(plan: Plan, trials: Trials, scale: CostScale | None) -> Winner:
    """One split's training rows are another's held-out rows, so no choice may span splits."""
    fields = [trials.on(seed) for seed in plan.seeds]
    # A split that lost a run must not hand the win to a setting that had no rival there.
    choices = [_choice(field) for field in fields if len(field) == max(map(len, fields))]
    first, splits = choices[0].source, trials.splits
    delivered = splits.mean(by_seed(choices)).within(0, 1)
    allowed = [n for n in trials.baselines if n != REJECTING_ALL or not first.has_capacity]
    baseline = max(allowed, key=lambda name: splits.mean(trials.baselines[name]).value)
    lead = splits.difference(by_seed(choices), trials.baselines[baseline])
    assert lead
    return Winner(
        setting=first.setting,
        name=plan.settings[first.setting].name,
        run_id=first.run_id,
        model_id=first.model_id,
        delivered=Estimate.of(delivered),
        cost=_cost(delivered, scale),
        baseline=baseline,
        lead=Estimate.of(lead),
        splits=len(choices),
        agreeing=sum(choice.source.setting == first.setting for choice in choices),
        meets_limits=not first.misses_limits,
    )


def _choice(trials: Sequence[Trial]) -> Trial:
    """The best on the training rows, of those that meet their limits there, if any do."""
    chosen_by = [(t.source.selection.meets_limits, t.source.selection.delivered) for t in trials]
    return trials[chosen_by.index(max(chosen_by))]


def _summary(winner: Winner, standings: list[Standing], scale: CostScale | None) -> str:
    delivered, cost, lead, splits = winner.delivered, winner.cost, winner.lead, winner.splits
    worth = f"delivers {delivered.in_words()} per case"
    if cost and scale:
        worth = f"costs {cost.in_words(amount, scale.currency)} a case"
    said = [f"The winner, chosen on training rows alone, is “{winner.name}”."]
    if len(standings) == 1:
        said = [f"“{winner.name}” is the only setting here, so nothing was chosen."]
    if winner.agreeing == splits:
        said.append(f"On the held-out rows of {counted(splits, 'split')}, it {worth}.")
    else:
        said.append(
            f"Each of {splits} splits made its own choice, and {winner.agreeing} chose this "
            f"one. On their held-out rows, choosing so {worth}."
        )
    clear = "is clearly better than" if lead.direction == "helps" else "shows no clear lead over"
    said.append(f"That {clear} {winner.baseline}.")
    verdicts = [each.over_reference.direction for each in standings if each.over_reference]
    if verdicts:
        better, worse = verdicts.count("helps"), verdicts.count("hurts")
        said.append(
            f"Of {counted(len(verdicts), 'other setting')}, {_are(worse)} clearly worse and "
            f"{_are(better)} clearly better."
        )
    return " ".join(said if winner.meets_limits else [*said, "It does not meet its limits."])


def _are(count: int) -> str:
    return {0: "none is", 1: "1 is"}.get(count, f"{count:,} are")


def _cost(delivered: Interval, scale: CostScale | None) -> Estimate | None:
    return Estimate.of(scale.costs(delivered)) if scale else None
