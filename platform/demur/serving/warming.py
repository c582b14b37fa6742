"""Getting a web process ready to answer, so that no request waits for a kernel to load."""

import time
from contextlib import suppress

import numpy as np
from sqlalchemy import select

from demur.errors import DemurError
from demur.method.answering import likeliest
from demur.method.blending.columns import SoftStandardiser
from demur.method.blending.discriminant import Discriminant
from demur.method.blending.extra_trees import ExtraTrees
from demur.method.blending.fourier import FourierRidge
from demur.method.blending.pooling import Blend, Member
from demur.method.classifiers.forest import Forest
from demur.method.classifiers.histogram_nb import Histograms
from demur.method.classifiers.linear import Linear, Standardiser
from demur.method.classifiers.margins import MarginPredictor
from demur.method.decision import Evidence
from demur.method.gates.bayes import BayesRule
from demur.method.gates.columns import Columns
from demur.method.gates.expected_gain import GainThreshold
from demur.method.gates.kernel_ridge import KernelRidge
from demur.method.gates.learned import LearnedRule
from demur.method.histograms import Bins
from demur.serving.live import LOADED_MODELS, version_model
from demur.serving.tables import DeploymentRow
from demur.store.database import Database

_SECONDS_BETWEEN_LOOKS = 1


def warm_up(db: Database) -> bool:
    """Load every kernel that answers, and the live models. With no deployment, it does nothing."""
    live = select(DeploymentRow.id, DeploymentRow.version).filter_by(archived_at=None)
    found = []
    with suppress(DemurError), db.transaction() as session:
        found = list(session.execute(live.order_by(-DeploymentRow.id).limit(LOADED_MODELS)))
        if found:
            load_kernels()
        for deployment_id, version in found:
            version_model(session, deployment_id, version)
    return bool(found)


def warm_up_once_deployed(db: Database) -> None:
    while not warm_up(db):
        time.sleep(_SECONDS_BETWEEN_LOOKS)


def load_kernels() -> None:
    """Answer a case with the smallest part of each kind, since a switch may bring any of them."""
    first, both, one = np.zeros(1, np.int64), np.arange(2), np.ones(1)
    scaling, line = (first, one * np.nan, one, one), Linear(np.ones((1, 1)), one)
    wide, bins = Linear(np.ones((1, 2)), np.ones(2)), Bins.of([one])
    root, terms, offsets = np.zeros(1, np.int32), np.ones((3, 2), np.int16), np.ones(2, np.int32)
    predictors = (
        Histograms(bins, terms, offsets),
        MarginPredictor(line, both, 2, Standardiser(*scaling)),
        MarginPredictor(Forest.constant(0.0), both, 2),
        Discriminant(line, wide, np.ones(2)),
        FourierRidge(line, Linear(np.ones((2, 2)), np.ones(2))),
        ExtraTrees(root, root - 1, np.ones(1, np.float32), root, 2),
    )
    members = tuple(Member("", each, 1.0, 0.1) for each in predictors)
    proba = Blend(SoftStandardiser(*scaling), members, both, 2).proba(np.ones((1, 1)))
    ridge = KernelRidge(Standardiser(*scaling), one, np.ones((1, 1)), wide)
    columns = Columns(both, 0.1, np.eye(2), first[:0], (), ridge)
    evidence = Evidence(proba, likeliest(2).answers(proba))
    for rule in (
        GainThreshold(np.eye(2), np.ones(2)),
        BayesRule(("highest",), 2, bins, terms[:, 0], terms[0], offsets),
        LearnedRule(columns, Standardiser(*scaling), line, None),
    ):
        rule.scores(evidence)
        rule.terms_of(evidence)
