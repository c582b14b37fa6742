"""Which options mattered. An option's values are compared only where the others are the same."""

from collections.abc import Iterator

import numpy as np

from demur.experiment.report import Estimate, Part
from demur.experiment.sweep.plan import Plan
from demur.experiment.sweep.pooling import pairs
from demur.experiment.sweep.spec import option_fields
from demur.experiment.sweep.trials import Figures, Trials
from demur.method.intervals import Interval
from demur.method.money import CostScale
from demur.wording import amount, quoted

Matched = dict[str, list[int]]
"""Each value's settings. Those in the same place of each list agree on all other options."""


class ValueEffect(Part):
    value: str
    delivered: float
    """The mean of its `settings`."""
    settings: list[int]


class OptionEffect(Part):
    option: str
    values: list[ValueEffect]
    """The best first."""
    spread: Estimate
    """The best value's lead over the worst. The interval holds for all options at once."""
    summary: str


def option_effects(plan: Plan, trials: Trials, scale: CostScale | None) -> list[OptionEffect]:
    """The largest first. An option whose values never all ran beside each other has none."""
    grid = [(each, n) for n in sorted(trials.by_setting) for each in plan.settings[n].stands_for]
    varied = {name: matched for name in grid[0][0] if (matched := _matched(grid, name))}
    comparisons = sum(pairs(len(values)) for values in varied.values())
    effects = []
    for name, values in varied.items():
        if not (means := dict(_means(trials, values))):
            continue
        found = [
            ValueEffect(value=text, delivered=trials.splits.mean(means[text]).value, settings=own)
            for text, own in values.items()
        ]
        best, *_, worst = found = sorted(found, key=lambda each: -each.delivered)
        spread = trials.splits.difference(means[best.value], means[worst.value], comparisons)
        assert spread
        told = f"{option_fields()[name].title}: {_gap(best.value, worst.value, spread, scale)}."
        effects.append(
            OptionEffect(option=name, values=found, spread=Estimate.of(spread), summary=told)
        )
    return sorted(effects, key=lambda effect: -effect.spread.value)


def _matched(grid: list[tuple[dict[str, str], int]], option: str) -> Matched:
    """Left out are the other options' combinations that lack a value, or that make it idle."""
    values = list(dict.fromkeys(combination[option] for combination, _ in grid))
    by_others: dict[tuple[str, ...], dict[str, int]] = {}
    for combination, setting in grid:
        others = tuple(text for name, text in combination.items() if name != option)
        by_others.setdefault(others, {})[combination[option]] = setting
    whole = (
        tuple(own[text] for text in values) for own in by_others.values() if len(own) == len(values)
    )
    rows = [row for row in dict.fromkeys(whole) if len(set(row)) > 1]
    return {text: [row[at] for row in rows] for at, text in enumerate(values)} if rows else {}


def _means(trials: Trials, values: Matched) -> Iterator[tuple[str, dict[int, Figures]]]:
    """Each value's mean on each row, in the splits that all of these settings have."""
    each = {n: trials.deliveries(n) for settings in values.values() for n in settings}
    if seeds := [seed for seed in trials.held_out if all(seed in own for own in each.values())]:
        for text, own in values.items():
            yield text, {seed: np.mean([each[n][seed] for n in own], axis=0) for seed in seeds}


def _gap(best: str, worst: str, spread: Interval, scale: CostScale | None) -> str:
    if spread.value < 1e-9:
        return "it made no difference"
    better = f"delivers {spread.value:.3f} more"
    if scale:
        better = f"costs {amount(spread.value * scale.spread, scale.currency)} less a case"
    clear = "is more than chance" if spread.verdict == "helps" else "may be chance"
    return f"{quoted(best)} {better} than {quoted(worst)}, which {clear}"
