"""What retraining is worth on a table in time order, replayed with late and partial labels.

./run python -m benchmarks.retraining TABLE.csv

The table's last column is its label. One run on the first rows is deployed several times, each
under another policy, and the other rows go through the real services and queue, in a database
that is made for the purpose. Each answer is scored against its true label, whether or not the
deployment was ever given that label.
"""

import os
import platform
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sqlalchemy import update

from demur.accounts.caller import Caller
from demur.accounts.sign_in import host_administrator
from demur.accounts.tables import Installation
from demur.cli.output import figure, print_table
from demur.datasets.datasets import read_upload
from demur.experiment.spec import ExperimentSpec
from demur.files.spec import ReadingSpec
from demur.logs import configure_logging
from demur.method.intervals import time_blocks
from demur.method.utilities import DEFAULT_UTILITIES
from demur.method.valuation import Decisions, value
from demur.monitoring.alerts import list_alerts
from demur.monitoring.requests import AlertListing
from demur.operations.installation import opened
from demur.profiles.profiles import typed_profile
from demur.retraining.events import list_events
from demur.retraining.policies import set_policy
from demur.retraining.requests import EventPaging, PolicySpec
from demur.runs.submission import submit_file
from demur.serving.deployments import deploy, model_of_run
from demur.serving.labels import label
from demur.serving.predictions import predict_table
from demur.serving.requests import CaseFileSpec, DeploymentSpec
from demur.settings import Settings
from demur.store.programs import find_programs
from demur_workers.worker import drain

FIRST_ROWS = 4032
BATCH = 336
"""A batch's labels arrive once the next batch has been answered."""
SPOT_CHECKS = 0.1
"""Reviewers label these, and every rejected case."""

_AUTOMATIC = {"promotion": "automatic"}
_ALERT = _AUTOMATIC | {"on_alert": True}
POLICIES = {
    "Never retrained": None,
    "On an alert, clear lead": _ALERT,
    "On an alert, any lead": _ALERT | {"evidence": "estimate"},
    "On an alert or drift, any lead": _ALERT | {"evidence": "estimate", "on_drift": True},
    "Every 1,500 labels, any lead": _AUTOMATIC | {"evidence": "estimate", "new_labels": 1500},
}


def replay(caller: Caller, name: str, stream: pd.DataFrame) -> pd.DataFrame:
    """The deployment's answer to each row: `predicted` and `answer`."""
    truth = stream.iloc[:, -1].to_numpy()
    cases = stream.iloc[:, :-1].assign(id=np.arange(len(stream)))
    answers, due = [], []
    for start in range(0, len(stream), BATCH):
        batch = predict_table(caller, name, cases[start : start + BATCH], CaseFileSpec()).answers
        answers += batch
        label(caller, name, due)
        due = [(a.id, truth[int(a.id)]) for a in batch if a.rejected or a.spot_check]
        drain(caller.db, ["compute", "upkeep"])
    return pd.DataFrame([{"predicted": a.predicted, "answer": a.answer} for a in answers])


def measure(caller: Caller, table: pd.DataFrame) -> list[tuple[object, ...]]:
    first, stream = table[:FIRST_ROWS].to_csv(index=False).encode(), table[FIRST_ROWS:]
    new = read_upload(caller.db.settings, first, "first.csv", ReadingSpec(label=table.columns[-1]))
    run = submit_file(
        caller,
        new,
        [typed_profile(DEFAULT_UTILITIES)],
        ExperimentSpec(classifier="naive-bayes", split="time"),
    )
    drain(caller.db, ["compute"])
    blocks, rows, baseline = time_blocks(np.arange(len(stream))), [], None
    for name, policy in POLICIES.items():
        served = DeploymentSpec(
            model_id=model_of_run(caller, run), name=name, spot_checks=SPOT_CHECKS
        )
        listing = AlertListing(deployment_id=deploy(caller, served).id, per_page=1000)
        if policy:
            set_policy(caller, name, PolicySpec.parse(policy))
        answers = replay(caller, name, stream)
        cases = replace(Decisions.of(answers, stream.iloc[:, -1], ()), clusters=blocks)
        worth = value(cases, DEFAULT_UTILITIES)
        baseline = baseline or worth
        lead = worth.lead_over(baseline)
        ends = Counter(
            e.status for e in list_events(caller, name, EventPaging(per_page=1000)).items
        )
        raised = Counter(alert.kind for alert in list_alerts(caller, listing).items)
        rows.append(
            (
                name,
                ", ".join(f"{count} {kind}" for kind, count in raised.most_common()),
                ", ".join(f"{count} {status}" for status, count in ends.most_common()),
                cases.wrong[~cases.rejected].mean(),
                cases.rejected.mean(),
                worth.net_gain.value,
                worth.delivered.value,
                f"{lead.value:.4f} ({figure(lead.low)} to {figure(lead.high)})" if policy else "",
            )
        )
    return rows


@click.command(help=__doc__)
@click.argument("table", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(table: Path) -> None:
    rows = pd.read_csv(table, dtype="str", keep_default_na=False)
    if len(rows) < FIRST_ROWS + BATCH:
        raise click.UsageError(f"The table needs at least {FIRST_ROWS + BATCH:,} rows.")
    programs = find_programs(Settings())
    with tempfile.TemporaryDirectory(prefix="demur-replay-") as home:
        Path(home).chmod(0o755)  # Under root, PostgreSQL runs as another user.
        settings = Settings(home=Path(home), database_url=None, pg_bin=programs, log_level="error")
        configure_logging(settings)
        with opened(settings) as db:
            with db.transaction() as session:  # So that the same spot checks are drawn each time.
                session.execute(update(Installation).values(cookie_secret="a replay"))
            results = measure(host_administrator(db), rows)
    header = (
        "Policy",
        "Alerts",
        "Events",
        "Accepted error",
        "Rejected",
        "Net gain",
        "Delivered",
        "Lead over never",
    )
    print_table(header, results)
    click.echo(
        f"{len(rows) - FIRST_ROWS:,} cases; {platform.machine()}, {os.cpu_count()} CPUs, "
        f"Python {platform.python_version()}"
    )


if __name__ == "__main__":
    main()
