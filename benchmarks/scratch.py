"""A throwaway installation, and tables to run on it, for the benchmarks of the platform."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
import pandas as pd

from demur.accounts.caller import Caller
from demur.accounts.sign_in import host_administrator
from demur.datasets.datasets import read_upload
from demur.experiment.spec import ExperimentSpec
from demur.files.spec import ReadingSpec
from demur.method.utilities import DEFAULT_UTILITIES
from demur.operations.installation import opened
from demur.profiles.profiles import typed_profile
from demur.runs.runs import RunSummary, get_run_summary
from demur.runs.submission import submit_file
from demur.settings import Settings
from demur.store.database import through_outages

Found = TypeVar("Found")

NO_MLFLOW = {"MLFLOW_TRACKING_URI": "none://"}
"""A store that MLflow refuses at once, for workers whose copying to it is beside the point."""


@contextmanager
def scratch_installation(home: Path | None = None) -> Iterator[Caller]:
    """The administrator of a new embedded database, deleted afterwards unless given a home."""
    with TemporaryDirectory(prefix="demur-benchmark-") as folder:
        Path(folder).chmod(0o755)
        with opened(Settings(home=home or Path(folder), database_url=None)) as db:
            yield host_administrator(db)


def clouds(rows: int, features: int, classes: int, seed: int = 0) -> pd.DataFrame:
    """Overlapping Gaussian classes. The seed draws the rows; the classes stay the same."""
    centres = np.random.default_rng(1).normal(size=(classes, features)) * 1.8 / features**0.5
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    points = (centres[labels] + rng.normal(size=(rows, features))).round(4)
    return pd.DataFrame(points).add_prefix("x").assign(label=np.char.add("c", labels.astype(str)))


def submit(caller: Caller, table: pd.DataFrame, name: str, **spec: object) -> int:
    new = read_upload(caller.db.settings, table.to_parquet(), name, ReadingSpec())
    return submit_file(caller, new, [typed_profile(DEFAULT_UTILITIES)], ExperimentSpec.parse(spec))


def wait_for(look: Callable[[], Found | None], seconds: float = 1800) -> Found:
    """The first true value that `look` gives."""
    deadline = time.monotonic() + seconds
    while not (found := through_outages()(look)):
        if time.monotonic() > deadline:
            raise TimeoutError(f"It did not happen within {seconds} s.")
        time.sleep(0.25)
    return found


def succeeded(caller: Caller, run_id: int) -> RunSummary:
    run = wait_for(lambda: found if (found := get_run_summary(caller, run_id)).finished else None)
    if run.status != "succeeded":
        raise RuntimeError(f"Run {run_id}: {run.status}. {run.error}")
    return run
