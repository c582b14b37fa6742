from flask import Response

from demur.notebook.results import leaderboard_frame
from demur.sweeps.sweeps import get_sweep
from demur_web.downloads import served_at
from demur_web.guard import caller
from demur_web.responses import csv_download


@served_at("/sweeps/<int:sweep_id>/leaderboard.csv")
def leaderboard(sweep_id: int) -> Response:
    """A row for each profile and setting. It is empty until the sweep has succeeded."""
    table = leaderboard_frame(get_sweep(caller(), sweep_id).model_dump(mode="json"))
    return csv_download(f"sweep-{sweep_id}", list(table.columns), table.itertuples(index=False))
