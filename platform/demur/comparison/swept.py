"""A sweep in a comparison: one line for each setting, averaged over its splits."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.comparison.lines import Lead, Line, as_money
from demur.comparison.stored import ComparedProfile
from demur.experiment.report import Estimate
from demur.experiment.sweep.leaderboard import Board
from demur.runs.tables import RunRow
from demur.sweeps.ranking import SweepResult, boards_of
from demur.sweeps.tables import SweepRow


@dataclass(frozen=True)
class ComparedBoard:
    sweep: SweepRow
    board: Board
    tuned_for: ComparedProfile
    profile: ComparedProfile
    mismatched: Collection[int | None]
    """The settings that have a run whose last replay did not match."""

    def lines(self) -> Iterator[Line]:
        """Each setting is paired with the winner, or with the first if there is none."""
        for own in self.board.standings:
            yield Line(
                name=self._name(own.name),
                sweep_id=self.sweep.id,
                sweep_setting=own.setting,
                splits=own.splits,
                tuned_for=self.tuned_for.label,
                profile_id=self.profile.id,
                profile=self.profile.label,
                revalued=self.profile.id != self.tuned_for.id,
                cases=own.cases,
                rejection_rate=own.rejection_rate,
                delivered=own.delivered,
                cost=own.cost,
                mismatched=own.setting in self.mismatched,
                misses_limits=own.misses_limits,
                net_gain=own.net_gain,
                verdict=own.net_gain.direction,
                utility=None,
                money=as_money(self.profile, own.net_gain),
                reference=self._reference if own.over_reference else None,
                lead=Lead(delivered=own.over_reference) if own.over_reference else None,
            )

    def leads(self) -> Iterator[tuple[tuple[int, str, str], Estimate]]:
        """Each line's lead over the next, by their profile and their names."""
        for own, following in pairwise(self.board.standings):
            if own.over_next:
                key = self.profile.id, self._name(own.name), self._name(following.name)
                yield key, own.over_next

    @property
    def _reference(self) -> str:
        return self._name(
            next(s.name for s in self.board.standings if s.setting == self.board.reference)
        )

    def _name(self, setting: str) -> str:
        name = f"{self.sweep.name}, sweep {self.sweep.id}: {setting}"
        own = self.profile.id == self.tuned_for.id
        return name if own else f"{name}, tuned for {self.tuned_for.label}"


def compared_boards(
    session: Session, sweep: SweepRow, profiles: Mapping[int, ComparedProfile], picked: list[int]
) -> Iterator[ComparedBoard]:
    """Its stored boards serve where they can. Others are made from its runs' decisions."""
    stored = SweepResult.model_validate(sweep.result).boards if sweep.result else []
    query = select(RunRow.sweep_setting).where(RunRow.sweep_id == sweep.id, RunRow.mismatched)
    mismatched = set(session.scalars(query))
    for own in sweep.profile_ids:
        for valuing in dict.fromkeys([own, *picked]):
            boards = [board for board in stored if board.profile_id == own == valuing]
            for board in boards or boards_of(session, sweep, own, valuing):
                yield ComparedBoard(sweep, board, profiles[own], profiles[valuing], mismatched)


def sweep_warnings(boards: Collection[ComparedBoard], others: int) -> Iterator[str]:
    """`others` counts the comparison's runs and events."""
    sweeps = {each.sweep.id: each.sweep for each in boards}
    for sweep in sweeps.values():
        if sweep.status != "succeeded":
            yield (
                f"Sweep {sweep.id} has not run to its end. Its lines are of the "
                f"{sweep.runs_succeeded:,} of its {sweep.runs:,} runs that have succeeded."
            )
    groups = Counter((each.sweep.id, each.tuned_for.id, each.profile.id) for each in boards)
    if len({sweep.dataset_id for sweep in sweeps.values()}) > 1:
        yield "The data differ. A figure depends on the table as much as on the model."
    if sweeps and (others or len(sweeps) > 1 or max(groups.values()) > 1):
        yield (
            "A sweep's settings are paired only with those of that sweep that hold out the same "
            "rows. Other lines may be of other rows or other data."
        )
