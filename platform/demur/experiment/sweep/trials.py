"""What a leaderboard needs of each run's model."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from demur.experiment.report import Selection
from demur.experiment.sweep.pooling import HeldOutRows, RepeatedSplits
from demur.method.splits import Rows
from demur.method.utilities import Utilities
from demur.method.valuation import AgainstBaselines, Decisions, value

Figures = NDArray[np.float32]
"""One for each held-out row. A sweep may have a thousand of these arrays, so they are narrow."""


@dataclass(frozen=True, eq=False)
class Source:
    """A stored model: which run of its sweep made it, and what that run's report says."""

    setting: int
    seed: int
    run_id: int
    model_id: int
    selection: Selection
    misses_limits: bool
    has_capacity: bool
    constant_class: str
    training_rows: int


@dataclass(frozen=True, eq=False)
class Trial:
    source: Source
    deliveries: Figures
    gains: Figures
    rejection_rate: float


@dataclass(eq=False)
class Trials:
    """The models of settings that hold out the same rows, all valued under one profile."""

    utilities: Utilities
    nested: bool
    by_setting: dict[int, dict[int, Trial]] = field(default_factory=dict)
    held_out: dict[int, HeldOutRows] = field(default_factory=dict)
    baselines: dict[str, dict[int, Figures]] = field(default_factory=dict)
    """What each decision that needs no model delivers, by seed."""

    def add(self, source: Source, rows: Rows, decisions: Decisions) -> None:
        worth, seed = value(decisions, self.utilities), source.seed
        self.by_setting.setdefault(source.setting, {})[seed] = Trial(
            source,
            worth.deliveries.astype(np.float32),
            worth.gains.astype(np.float32),
            decisions.mean(decisions.rejected),
        )
        if seed not in self.held_out:
            units = rows if decisions.clusters is None else decisions.clusters
            self.held_out[seed] = HeldOutRows(units, decisions.weights, source.training_rows)
            plain = AgainstBaselines.of(worth, source.constant_class)
            named = {"a constant answer": plain.constant, REJECTING_ALL: plain.reject_all}
            for name, each in named.items():
                self.baselines.setdefault(name, {})[seed] = each.deliveries.astype(np.float32)

    @property
    def splits(self) -> RepeatedSplits:
        return RepeatedSplits(self.held_out, self.nested)

    def on(self, seed: int) -> list[Trial]:
        return [own[seed] for _, own in sorted(self.by_setting.items()) if seed in own]

    def deliveries(self, setting: int) -> dict[int, Figures]:
        return by_seed(self.by_setting[setting].values())


REJECTING_ALL = "rejecting everything"


def by_seed(trials: Iterable[Trial]) -> dict[int, Figures]:
    return {trial.source.seed: trial.deliveries for trial in trials}
