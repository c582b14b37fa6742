"""Finding, following and cancelling sweeps."""

from typing import Self

from pydantic import JsonValue
from sqlalchemy import select

from demur.accounts.caller import Caller
from demur.catalogue.lists import get_row, list_rows
from demur.catalogue.requests import Listing
from demur.datasets.tables import DatasetRow
from demur.errors import ConflictError
from demur.experiment.sweep.leaderboard import Board, Winner
from demur.experiment.sweep.plan import Plan
from demur.experiment.sweep.spec import SweepSpec
from demur.profiles.profiles import ProfileView
from demur.profiles.tables import ProfileRow
from demur.runs.experiments import repeating_command
from demur.runs.tables import RunRow
from demur.store.rows import UNFINISHED, Status
from demur.store.views import Page, View, WorkView
from demur.sweeps.ranking import SweepResult
from demur.sweeps.tables import SweepRow
from demur.wording import counted
from demur.work import attempts


class SweepSummary(WorkView):
    dataset_id: int
    dataset: str
    profile_ids: list[int]
    runs: int
    runs_queued: int
    runs_running: int
    runs_succeeded: int
    runs_failed: int

    def following_its_runs(self) -> Self:
        """Until the last run ends, the sweep's own job has not begun. Its progress is theirs."""
        if self.status != "queued" or self.runs_queued == self.runs:
            return self
        ended = self.runs - self.runs_queued - self.runs_running
        stage = f"{ended:,} of {counted(self.runs, 'run')} ended"
        return self.model_copy(
            update={"status": "running", "stage": stage, "progress": ended / self.runs}
        )


class SweepRun(View):
    id: int
    setting: int
    seed: int
    status: Status
    error: str | None
    delivered: float | None
    """Under the first profile."""
    mismatched: bool


class SweepView(SweepSummary):
    spec: dict[str, JsonValue]
    seeds: int
    plan: Plan
    profiles: list[ProfileView]
    boards: list[Board]
    """A leaderboard for each profile, once the sweep has succeeded. Settings that hold out
    different rows have different boards."""
    winner: Winner | None
    """That of the first board."""
    run_list: list[SweepRun]
    command: str | None


def get_sweep_summary(caller: Caller, sweep_id: int) -> SweepSummary:
    return get_row(caller, SweepRow, SweepSummary, sweep_id).following_its_runs()


def get_sweep(caller: Caller, sweep_id: int) -> SweepView:
    runs = select(
        *(RunRow.id, RunRow.status, RunRow.error, RunRow.delivered.label("delivered")),
        RunRow.mismatched.label("mismatched"),
        RunRow.sweep_setting.label("setting"),
        RunRow.spec["seed"].label("seed"),
    ).where(RunRow.sweep_id == sweep_id)
    with caller.reading() as session:
        row = caller.get(session, SweepRow, sweep_id)
        spec, dataset = (
            SweepSpec.model_validate(row.spec),
            session.get_one(DatasetRow, row.dataset_id),
        )
        profiles = [session.get_one(ProfileRow, each) for each in row.profile_ids]
        boards = SweepResult.model_validate(row.result).boards if row.result else []
        return SweepView(
            **dict(SweepSummary.model_validate(row).following_its_runs()),
            **dict(spec),
            plan=Plan.model_validate(row.plan),
            profiles=list(map(ProfileView.model_validate, profiles)),
            boards=boards,
            winner=boards[0].winner if boards else None,
            run_list=list(map(SweepRun.model_validate, session.execute(runs.order_by(RunRow.id)))),
            command=repeating_command("sweep", dataset, profiles, spec.flags()),
        )


def list_sweeps(caller: Caller, listing: Listing) -> Page[SweepSummary]:
    page = list_rows(caller, SweepRow, SweepSummary, listing)
    return page.model_copy(update={"items": [each.following_its_runs() for each in page.items]})


def cancel_sweep(caller: Caller, sweep_id: int) -> None:
    """End the sweep and its unfinished runs at once. The runs that have ended stay."""
    with caller.changing(SweepRow, sweep_id) as (session, sweep):
        if sweep.status not in UNFINISHED:
            raise ConflictError(f"The sweep has already ended ({sweep.status}).")
        own = select(RunRow).where(RunRow.sweep_id == sweep_id, RunRow.status.in_(UNFINISHED))
        runs = session.scalars(own.order_by(RunRow.id).with_for_update(of=RunRow, key_share=True))
        for row in (*runs.all(), sweep):
            attempts.finish(session, caller, row, "cancelled")
