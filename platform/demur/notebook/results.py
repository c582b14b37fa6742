"""Records that draw themselves, and that turn into DataFrames."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from demur.wording import amount, with_bounds

Record = dict[str, Any]
"""What the API returned, as its OpenAPI description gives it."""

_RUN_COLUMNS = ("name", "dataset", "profile", "status", "sweep_id", "sweep_setting")
_RUN_FIGURES = ("delivered", "delivered_low", "delivered_high", "net_gain", "low", "high")
_RUN_REMARKS = ("verdict", "beats_constant", "misses_limits", "mismatched", "error", "author")
_ESTIMATES = ("delivered", "over_reference", "cost", "net_gain")
_PLAIN = ("splits", "rejection_rate", "selection", "misses_limits")


class Evaluation(Record):
    """What `evaluate` returns."""

    def _repr_html_(self) -> str:
        return _drawn("evaluation", report=self)


class Run(Record):
    def _repr_html_(self) -> str:
        return _drawn("run", run=self)


class Sweep(Record):
    @property
    def leaderboard(self) -> pd.DataFrame:
        """A row for each profile and setting, the best first. It is empty until the sweep ends."""
        return leaderboard_frame(self)

    def _repr_html_(self) -> str:
        return _drawn("sweep", sweep=self)


def runs_frame(runs: Iterable[Record]) -> pd.DataFrame:
    """A row for each listed run, with a column for each option that any of them ran with."""
    runs = list(runs)
    index = pd.Index([run["id"] for run in runs], name="id", dtype="int64")
    own = pd.DataFrame(runs, index, [*_RUN_COLUMNS, *_RUN_FIGURES, *_RUN_REMARKS, "created_at"])
    own = own.astype(
        dict.fromkeys(_RUN_FIGURES, "float64") | {"sweep_id": "Int64", "sweep_setting": "Int64"}
    ).assign(created_at=pd.to_datetime(own["created_at"], format="ISO8601", utc=True))
    return own.join(
        pd.DataFrame([_hashable(run["spec"]) for run in runs], index), suffixes=("", "_option")
    )


def leaderboard_frame(sweep: Record) -> pd.DataFrame:
    settings = sweep["plan"]["settings"]
    options = list(dict.fromkeys(name for setting in settings for name in setting["values"]))
    profiles = {profile["id"]: profile["name"] for profile in sweep["profiles"]}
    ends = {"value": "", "low": "_low", "high": "_high"}
    figures = [name + end for name in _ESTIMATES for end in ends.values()]
    rows = [
        own
        | _hashable(settings[own["setting"]]["values"])
        | {name + ends[key]: (own[name] or {}).get(key) for name in _ESTIMATES for key in ends}
        | {"profile": profiles[board["profile_id"]], "profile_id": board["profile_id"]}
        | {"winner": bool(board["winner"]) and own["setting"] == board["reference"]}
        for board in sweep["boards"]
        for own in board["standings"]
    ]
    columns = ["profile", "profile_id", "setting", *options, "winner", *figures, *_PLAIN, "remark"]
    return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(figures, "float64"))


def _hashable(options: Record) -> Record:
    """Lists become text, so that rows can be grouped by any option."""
    return {
        name: ",".join(map(str, value)) or None if isinstance(value, list) else value
        for name, value in options.items()
    }


def _drawn(template: str, **shown: Record) -> str:
    return _environment().get_template(f"{template}.html").render(shown)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    environment.globals.update(amount=amount, with_bounds=with_bounds, figure="{:.3f}".format)
    return environment
