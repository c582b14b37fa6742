from statistics import fmean

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.errors import NotFoundError
from demur.experiment.sweep.leaderboard import Board
from demur.sweeps import sweeps
from demur.sweeps.requests import SweepListing
from demur.sweeps.sweeps import SweepRun, SweepSummary, SweepView
from demur.sweeps.tables import SweepRow
from demur_web.forms import from_query
from demur_web.guard import caller
from demur_web.lists import list_page
from demur_web.marks import shows
from demur_web.responses import chart
from demur_web.sweeps import charts

blueprint = Blueprint("sweeps", __name__, url_prefix="/sweeps")


@blueprint.get("")
def index() -> ResponseReturnValue:
    return list_page("sweeps", SweepSummary, sweeps.list_sweeps, from_query(SweepListing))


@blueprint.get("/<int:sweep_id>")
@shows(SweepRow)
def show(sweep_id: int) -> str:
    """The leaderboard `?board=`, or else the first. Until there is one, the runs so far."""
    sweep = sweeps.get_sweep(caller(), sweep_id)
    by_setting: list[list[SweepRun]] = [[] for _ in sweep.plan.settings]
    for run in sweep.run_list:
        by_setting[run.setting].append(run)
    figures = ([r.delivered for r in runs if r.delivered is not None] for runs in by_setting)
    return render_template(
        "sweeps/show.html",
        sweep=sweep,
        board=_board(sweep) if sweep.boards else None,
        profiles={profile.id: profile for profile in sweep.profiles},
        by_setting=by_setting,
        means=[fmean(each) if each else None for each in figures],
    )


@blueprint.get("/<int:sweep_id>/charts/effects")
def effects_chart(sweep_id: int) -> Response:
    return chart(charts.effects, _board(sweeps.get_sweep(caller(), sweep_id)))


@blueprint.post("/<int:sweep_id>/cancel")
def cancel(sweep_id: int) -> ResponseReturnValue:
    sweeps.cancel_sweep(caller(), sweep_id)
    return redirect(url_for(".show", sweep_id=sweep_id))


def _board(sweep: SweepView) -> Board:
    if not 0 <= (number := request.args.get("board", 0, type=int)) < len(sweep.boards):
        raise NotFoundError(f"Sweep {sweep.id} has no such leaderboard.")
    return sweep.boards[number]
