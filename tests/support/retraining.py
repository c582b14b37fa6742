"""A small deployment that is quick to retrain, and a stream of labelled cases for it."""

from sqlalchemy import func, select

from demur.retraining import decisions, events, policies
from demur.retraining.requests import PolicySpec, ReasonSpec
from demur.runs.execution import load_inputs
from demur.runs.tables import RunRow
from demur.serving.labels import label
from demur.serving.predictions import predict_table
from demur.serving.requests import CaseFileSpec
from demur.serving.tables import PredictionRow
from tests.support.data import blobs, finished_run, work
from tests.support.serving import deployed


class Stream:
    """The deployment "trees", driven through the services and the real queue."""

    def __init__(self, caller, frame=None, consent=False, **spec):
        self.caller, self.db = caller, caller.db
        self.run = finished_run(caller, frame, **{"gate": "threshold", "folds": 3} | spec)
        self.id = deployed(caller, self.run.models[0], allow_unmet_limits=consent).id

    def policy(self, **fields):
        policies.set_policy(self.caller, self.id, PolicySpec(**{"min_labels": 100} | fields))

    def send(self, frame=150, labelled=lambda answer, row: True, drain=True, **spec):
        """Answer a frame's rows, or so many fresh ones, and label some. Returns the answers."""
        with self.db.transaction() as session:
            start = session.scalar(select(func.count(PredictionRow.id)))
        frame = blobs(frame, seed=start + 1) if isinstance(frame, int) else frame
        frame = frame.assign(id=[f"c{start + row}" for row in range(len(frame))])
        answers = predict_table(self.caller, self.id, frame, CaseFileSpec(**spec)).answers
        rows = enumerate(zip(answers, frame["label"], strict=True))
        label(self.caller, self.id, [(a.id, y) for row, (a, y) in rows if labelled(a, row)])
        if drain:
            work(self.db)
        return answers

    def retrain(self, caller=None):
        event = decisions.retrain(caller or self.caller, self.id, ReasonSpec())
        work(self.db)
        return events.get_event(self.caller, event.id)

    @property
    def events(self):
        """Oldest first."""
        return events.list_events(self.caller, self.id).items[::-1]

    def inputs(self, event):
        with self.db.transaction() as session:
            return load_inputs(session, session.get_one(RunRow, event.run_id))
