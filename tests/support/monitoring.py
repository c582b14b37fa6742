"""A deployment of a team's own model, whose cases can be made to go wrong."""

import numpy as np
import pandas as pd
from scipy.special import expit
from sqlalchemy import text

from demur.monitoring.status import get_status
from demur.monitoring.watching import watch
from demur.serving.labels import label
from demur.serving.predictions import predict_table
from demur.serving.requests import CaseFileSpec
from demur.work.attempts import Job
from tests.support.data import finished_run, work
from tests.support.serving import deployed


def claims(rows, seed=0, *, broken=False, spread=3.0, amount=0.0):
    """A calibrated model's outputs. If `broken`, it is wrong about the claims that come by app."""
    rng = np.random.default_rng(seed)
    chance, by_app = expit(rng.normal(size=rows) * spread).round(4), rng.random(rows) < 0.35
    pays = (rng.random(rows) < chance) ^ (by_app & broken)
    return pd.DataFrame(
        {
            "channel": np.where(by_app, "app", "post"),
            "amount": rng.normal(amount, size=rows).round(3),
            "p_deny": (1 - chance).round(4),
            "p_pay": chance,
            "label": np.where(pays, "pay", "deny"),
        }
    )


def claims_run(caller, **spec):
    return finished_run(caller, claims(4000), name="claims", **{"gate": "threshold"} | spec)


def spot_checks(cases):
    return cases["spot_check"]


def nothing(cases):
    return np.zeros(len(cases), bool)


class Desk:
    """The deployment "claims", driven through the services and the real queue."""

    def __init__(self, caller, run, share=0.1):
        self.caller, self.db, self.sent = caller, caller.db, 0
        self.id = deployed(caller, run.models[0], "claims", spot_checks=share).id

    def send(self, rows, labelled=spot_checks, spec=None, **changes):
        """Answer fresh cases or a frame, label some, and let a worker look. Returns them all."""
        frame = claims(rows, self.sent + 1, **changes) if isinstance(rows, int) else rows
        frame = frame.assign(id=[f"c{self.sent + row}" for row in range(len(frame))])
        self.sent += len(frame)
        sent = predict_table(
            self.caller, self.id, frame.drop(columns="label"), spec or CaseFileSpec()
        )
        cases = frame.join(pd.DataFrame(map(dict, sent.answers)).drop(columns="id"))
        cases["wrong"] = ~cases["rejected"] & (cases["predicted"] != cases["label"])
        self.label(cases[labelled(cases)])
        return cases

    def label(self, cases):
        label(self.caller, self.id, zip(cases["id"], cases["label"], strict=True))
        work(self.db)

    def age(self, hours):
        """Let time pass, by moving all that is logged into the past, and have a worker look."""
        with self.db.transaction() as session:
            session.execute(text("SET LOCAL session_replication_role = replica"))
            for table in ("predictions", "labels"):
                moved = f"UPDATE {table} SET created_at = created_at - interval '{hours} hours'"
                session.execute(text(moved))
        watch(Job(self.db), self.id)

    @property
    def status(self):
        return get_status(self.caller, self.id)

    @property
    def open(self):
        return [alert.kind for alert in self.status.alerts]
