"""A client of Demur's HTTP API, for notebooks and programs."""

import os
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from time import monotonic, sleep
from typing import Any, Self
from urllib.parse import quote
from warnings import warn

import pandas as pd

from demur.dataset import frame_as_file
from demur.errors import (
    ConflictError,
    InputError,
)
from demur.files.spec import ReadingSpec
from demur.method.utilities import DEFAULT_UTILITIES
from demur.notebook.arguments import (
    Profile,
    kind_of,
    model_id,
    path_of,
    plain,
    submission,
    sweep_id,
)
from demur.notebook.results import Record, Run, Sweep, runs_frame
from demur.outputs.shape import Scale
from demur.remote import Remote
from demur.wording import listed

Table = pd.DataFrame | str | Path

_POLL_SECONDS = 0.5


class Client:
    """A client of the HTTP API. A refused request raises an error with the server's message.

    >>> with Client() as client:
    ...     client.request("GET", "/me")["role"]
    'administrator'

    `url`, `token` and `team` default to DEMUR_URL, DEMUR_TOKEN and DEMUR_TEAM. `team` is the name
    or id of the team to work in. Wherever an id is asked for, the record itself will do.
    To `wait`, `cancel` and `deploy`, a sweep must come as its record: `get_sweep` gives that.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, team: int | str | None = None
    ) -> None:
        url = url or os.environ.get("DEMUR_URL", "http://127.0.0.1:8000")
        token = token or os.environ.get("DEMUR_TOKEN")
        if not token:
            raise InputError("Give a token, or set DEMUR_TOKEN. `demur token NAME` prints one.")
        team = (os.environ.get("DEMUR_TEAM") or None) if team is None else team
        self._server = Remote(url, token, team)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.close()

    def upload(self, table: Table, name: str, **reading: object) -> Record:
        """Store a DataFrame or a file as a dataset. `reading` takes `label`, `ignore` and so on."""
        if isinstance(table, pd.DataFrame):
            file = f"{name}.parquet", frame_as_file(table)
        else:
            file = Path(table).name, Path(table).read_bytes()
        upload = self.request("POST", "/uploads", files={"file": file})
        options = {option: plain(value) for option, value in reading.items()}
        confirmation = {"upload_id": upload["id"], "name": name, "reading": options}
        return self.request("POST", "/datasets", json=confirmation)

    def run(
        self,
        table: Table | Record | int,
        *profiles: Profile,
        name: str | None = None,
        **options: object,
    ) -> Run:
        """Store a table, run an experiment on it, and return the run once it has succeeded.

        `options` are those of `upload` and of `submit`. With no profile, it uses the default
        utilities. `table` may also be a stored dataset.
        """
        dataset = self._stored(table, name, options)
        queued = self.submit(dataset, *profiles or [DEFAULT_UTILITIES], name=name, **options)
        return Run(self.wait(queued))

    def sweep(
        self,
        table: Table | Record | int,
        *profiles: Profile,
        name: str | None = None,
        seeds: int = 1,
        wait: bool = True,
        **options: object,
    ) -> Sweep:
        """As `run`, but for every combination of values, as in `gate=["threshold", "bayes"]`.

        Each is run on `seeds` splits. With `wait=False`, it returns once the sweep is queued.
        """
        dataset = self._stored(table, name, options)
        body = submission(dataset, profiles or [DEFAULT_UTILITIES], name, options)
        queued = Sweep(self.request("POST", "/sweeps", json=body | {"seeds": plain(seeds)}))
        for each in queued["plan"]["left_out"]:
            warn(f"The sweep leaves out {each['name']}. {each['reason']}", stacklevel=2)
        return Sweep(self.wait(queued)) if wait else queued

    def get_sweep(self, sweep: Record | int) -> Sweep:
        """A sweep as it stands now, by its id or an earlier record of it."""
        return Sweep(self.request("GET", f"/sweeps/{sweep_id(sweep)}"))

    def submit(
        self, dataset: Record | int, *profiles: Profile, name: str | None = None, **spec: object
    ) -> Run:
        """Queue an experiment, and return its run. `spec` takes `gate`, `protocol` and so on.

        Each profile is a stored profile's id, a `Utilities` or a `Money`. They come in that order.
        """
        body = submission(dataset, profiles, name, spec)
        return Run(self.request("POST", "/experiments", json=body))

    def wait(self, run: Record | int, timeout: float | None = None) -> Run | Sweep:
        """Wait for a run or a sweep to succeed, and return it. Raises if it ends otherwise."""
        kind, started = kind_of(run), monotonic()
        while (found := self.request("GET", path_of(run)))["finished_at"] is None:
            if timeout is not None and monotonic() - started > timeout:
                raise TimeoutError(f"{kind.__name__} {found['id']} is still {found['status']}.")
            sleep(_POLL_SECONDS)
        if found["status"] != "succeeded":
            ended = f"{kind.__name__} {found['id']}: {found['status']}."
            raise ConflictError(f"{ended} {found['error'] or ''}")
        return kind(found)

    def cancel(self, run: Record | int) -> Run | Sweep:
        """Cancel a run, or a sweep with all of its runs that have not ended."""
        return kind_of(run)(self.request("POST", f"{path_of(run)}/cancel"))

    def runs(self, sweep: Record | int | None = None, **filters: object) -> pd.DataFrame:
        """A row for each run, or each of a sweep's, with its figures and its options.

        `filters` are those of the list of runs, such as `dataset_id`, `status`, `q` and `sort`.
        """
        filters |= {} if sweep is None else {"sweep_id": sweep_id(sweep)}
        found: dict[int, Record] = {}
        for number in count(1):
            query = {name: plain(value) for name, value in filters.items() if value is not None}
            page = self.request("GET", "/runs", params=query | {"page": number, "per_page": 1000})
            found |= {run["id"]: run for run in page["items"]}
            if number * page["per_page"] >= page["total"]:
                break
        return runs_frame(found.values())

    def deploy(self, model: Record | int, name: str, **options: object) -> Record:
        """Serve a model under a name. A sweep's record stands for its winner.

        A run's record stands for its first model. `options` takes `allow_unmet_limits` and so on.
        """
        body = {"model_id": model_id(model), "name": name, **options}
        return self.request("POST", "/deployments", json=body)

    def predict(
        self,
        deployment: str,
        cases: pd.DataFrame,
        *,
        id: str = "id",
        batch_size: int = 10_000,
        time: str | None = None,
        stream: str | None = None,
        upstream_version: str | None = None,
        scale: Scale | None = None,
    ) -> pd.DataFrame:
        """Log and answer each row, under the cases' own index. `id` names the column of ids.

        `time` and `stream` name columns too. Your model's outputs come as they did for the run,
        unless `scale` says otherwise.
        After an error, call it again: the rows that were logged get their stored answers.
        """
        if batch_size < 1:
            raise InputError(f"batch_size is {batch_size}; it must be 1 or more.")
        path, answers = f"{_deployment(deployment)}/predictions/file", []
        options = {"id": id, "time": time, "stream": stream, "upstream_version": upstream_version}
        given = {name: value for name, value in (options | {"scale": scale}).items() if value}
        for start in range(0, len(cases), batch_size):
            files = {"file": frame_as_file(cases.iloc[start : start + batch_size])}
            try:
                answers += self.request("POST", path, params=given, files=files)["answers"]
            except InputError as error:
                earlier = f" Rows are counted after the first {start:,}, which were logged."
                raise InputError(f"{error}{earlier if start else ''}") from None
        return pd.DataFrame(answers, index=cases.index)

    def label(
        self, deployment: str, labels: "pd.DataFrame | pd.Series[Any] | Mapping[Any, Any]"
    ) -> Record:
        """Send true labels: columns `id` and `label`, or a Series or mapping from id to label."""
        if not isinstance(labels, pd.DataFrame):
            labels = pd.Series(labels).rename_axis("id").reset_index(name="label")
        path = f"{_deployment(deployment)}/labels/file"
        return self.request("POST", path, files={"file": frame_as_file(labels)})

    def status(self, deployment: str) -> Record:
        """A deployment's realised delivered utility, net gain and share of cases labelled."""
        return self.request("GET", f"{_deployment(deployment)}/status")

    def request(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, object] | None = None,
        json: object = None,
        files: Mapping[str, bytes | tuple[str, bytes]] | None = None,
    ) -> Record:
        """Call any route that returns JSON, as in `request("GET", "/runs", params={"q": "x"})`.

        Each of the `files` is its content, or its name and its content.
        """
        return self._server.request(method, path, params=params, json=json, files=files)

    def download(self, path: str, **query: str | int) -> bytes:
        """The content of any route that returns a file, as in `download("/models/1/cases.csv")`."""
        return self._server.send("GET", path, params=query or None).content

    def _stored(
        self, table: Table | Record | int, name: str | None, options: Record
    ) -> Record | int:
        """The dataset. The reading options are taken out of `options`."""
        reading = {key: options.pop(key) for key in ReadingSpec.model_fields if key in options}
        if isinstance(table, pd.DataFrame | str | Path):
            named = "table" if isinstance(table, pd.DataFrame) else Path(table).stem
            return self.upload(table, name or named, **reading)
        if reading:
            raise InputError(f"This dataset is stored already, so it takes no {listed(reading)}.")
        return table


def _deployment(name: str) -> str:
    return f"/deployments/{quote(name, safe='')}"
