"""Small tables, and runs on them by the real queue."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from demur.datasets.datasets import read_upload
from demur.experiment.report import Counts
from demur.experiment.spec import ExperimentSpec
from demur.files.spec import ReadingSpec
from demur.method.utilities import DEFAULT_UTILITIES, Utilities
from demur.profiles.profiles import typed_profile
from demur.runs.runs import get_run
from demur.runs.submission import submit_file
from demur_workers.worker import drain

CHEAP_REVIEW = Utilities(tp=1, fn=0.8, fp=0, tn=0.8)


def blobs(rows=400, features=4, classes=("ash", "birch", "cedar"), seed=0):
    """Overlapping clouds of points, on which a classifier errs often enough for a gate to help."""
    centres = np.random.default_rng(1).normal(size=(len(classes), features)) * 0.9
    rng = np.random.default_rng(seed)
    labels = rng.integers(len(classes), size=rows)
    points = (centres[labels] + rng.normal(size=(rows, features))).round(4)
    frame = pd.DataFrame(points, columns=[f"x{i}" for i in range(features)])
    return frame.assign(label=np.array(classes)[labels])


def upload(caller, frame, name="trees"):
    content = frame.to_csv(index=False).encode()
    return read_upload(caller.db.settings, content, "trees.csv", ReadingSpec(), name)


def submit(caller, frame=None, profiles=(DEFAULT_UTILITIES,), name="trees", **spec):
    """Queue a quick experiment, and return its run's id."""
    new = upload(caller, blobs() if frame is None else frame, name)
    spec = ExperimentSpec(**{"gate": "bayes", "gate_bins": 8, "bins": (8,)} | spec)
    return submit_file(caller, new, [typed_profile(each) for each in profiles], spec)


def work(db):
    """Let a worker in this process take every due job, but for MLflow's, which are slow."""
    with ThreadPoolExecutor() as pool:  # Playwright may have this thread's event loop.
        pool.submit(drain, db, ["compute", "upkeep"]).result()


def finished_run(caller, *args, **options):
    run_id = submit(caller, *args, **options)
    work(caller.db)
    run = get_run(caller, run_id)
    assert run.status == "succeeded", run.error
    return run


@pytest.fixture
def run(admin):
    """A run that has succeeded, with two profiles."""
    return finished_run(admin, profiles=(DEFAULT_UTILITIES, CHEAP_REVIEW))


def count_outcomes(scored, dataset):
    """The four counts of scored rows, from each row's own decision and label."""
    right = scored["predicted"].to_numpy() == dataset.labels.iloc[scored["row"]].to_numpy()
    out = scored["rejected"].to_numpy()
    return Counts(
        tp=sum(right & ~out), fn=sum(right & out), fp=sum(~right & ~out), tn=sum(~right & out)
    )
