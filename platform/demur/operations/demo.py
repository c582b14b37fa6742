"""The demo: experiments on the paper's three tables, and two deployments with a story each."""

from sqlalchemy import select

from demur.accounts.caller import Caller
from demur.datasets.datasets import read_upload
from demur.datasets.tables import DatasetRow
from demur.experiment.spec import ExperimentSpec
from demur.files.samples import sample_file
from demur.method.utilities import DEFAULT_UTILITIES, Utilities
from demur.operations.demo_claims import queue_claims
from demur.operations.demo_digits import queue_digits
from demur.operations.demo_story import give_credit
from demur.profiles.profiles import typed_profile
from demur.profiles.requests import ProfileSpec, UtilitiesSpec
from demur.runs.submission import add_file_experiment
from demur.store.database import lock

_CAUTIOUS = typed_profile(DEFAULT_UTILITIES)
CHEAP_REVIEW = ProfileSpec(
    name="Cheap review",
    utilities=UtilitiesSpec.of(Utilities(tp=1, fn=0.8, fp=0, tn=0.8)),
    rationale="A person handles each rejected case, at a fifth of the cost of a wrong answer.",
)
_NAIVE_BAYES = ExperimentSpec(classifier="naive-bayes")
_PROFILES = {
    "glass": [_CAUTIOUS],
    "yeast": [_CAUTIOUS, CHEAP_REVIEW],
    "tumour": [_CAUTIOUS, CHEAP_REVIEW],
}


def queue_demo(caller: Caller) -> None:
    """Store each table and queue the default and naive Bayes on it, unless an earlier start has."""
    for name, profiles in _PROFILES.items():
        sample = sample_file(name)
        with caller.writing() as session:
            lock(session, "demo")
            if session.scalar(select(DatasetRow.id).filter_by(name=sample.title)):
                continue
            new = read_upload(
                caller.db.settings, sample.content, sample.file_name, sample.spec, sample.title
            )
            run = add_file_experiment(session, caller, new, profiles, ExperimentSpec())
            add_file_experiment(session, caller, new, profiles, _NAIVE_BAYES)
            give_credit(session, caller, run.dataset_id, f"By {sample.credit}")
    queue_digits(caller, CHEAP_REVIEW)
    queue_claims(caller, CHEAP_REVIEW)
