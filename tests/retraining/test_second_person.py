"""Under the rule, each way of putting a model live takes two people."""

import pytest

from demur.catalogue import annotations
from demur.catalogue.requests import Annotation
from demur.errors import ForbiddenError
from demur.retraining import decisions, policies, progress
from demur.retraining.requests import ApprovalSpec, PolicySpec, RollbackSpec
from demur.retraining.second_person import AwaitsSecondPersonError
from demur.runs.runs import get_run
from demur.runs.submission import run_again
from demur.serving.deployments import get_deployment
from demur.serving.tables import DeploymentRow
from demur.work.attempts import Job
from tests.support.data import work
from tests.support.database import add_user
from tests.support.reading_pages import words
from tests.support.serving import deployed

WHY, BACK = ApprovalSpec(), RollbackSpec()


@pytest.fixture
def ann(admin, stream):
    return add_user(admin.db, "Ann")


@pytest.fixture
def bob(admin, stream):
    return add_user(admin.db, "Bob")


def clone(caller, stream):
    run_id = run_again(caller, stream.run.experiment_id)
    work(caller.db)
    return get_run(caller, run_id).models[0]


def alone(action, *arguments):
    """Asking twice makes nobody a second person."""
    for _ in range(2):
        with pytest.raises(AwaitsSecondPersonError):
            action(*arguments)


def test_whoever_joins_a_policys_event_cannot_approve_it(admin, stream, ann, bob):
    stream.policy(second_person=True, new_labels=50)
    stream.send(60)
    stream.retrain(ann)
    stream.send(60)
    [event] = stream.events

    for caller in (admin, ann):
        with pytest.raises(ForbiddenError, match="someone else to approve"):
            decisions.approve(caller, event.id, WHY)
    assert decisions.approve(bob, event.id, WHY).promoted_version == 2

    # The first model had one person behind it, and the challenger has two.
    alone(decisions.roll_back, admin, "trees", BACK)
    assert decisions.roll_back(ann, "trees", BACK).version == 3
    assert deployed(bob, get_run(admin, event.run_id).models[0]).version == 4
    assert decisions.roll_back(admin, "trees", BACK).version == 5


def test_the_rule_binds_an_event_that_was_under_way(admin, stream, ann):
    stream.policy(promotion="automatic", evidence="estimate")
    stream.send()
    event = decisions.retrain(admin, stream.id, WHY)
    progress.advance(Job(admin.db), event.id)
    stream.policy(second_person=True)
    alone(policies.set_policy, admin, "trees", PolicySpec())
    policies.set_policy(ann, "trees", PolicySpec(promotion="automatic"))
    work(admin.db)

    assert (stream.events[0].status, stream.events[0].barred) == ("pending", [admin.user_id])
    with pytest.raises(ForbiddenError, match="someone else to approve"):
        decisions.approve(admin, event.id, WHY)


def test_any_other_model_takes_two_people_who_ask_for_it(admin, stream, ann, bob, pages):
    first, second = clone(ann, stream), clone(admin, stream)
    stream.policy(second_person=True)

    alone(deployed, admin, first)
    alone(deployed, ann, second)
    assert [wish.actor for wish in policies.list_requests(bob, "trees")] == ["admin", "Ann"]
    timeline = words(pages.get(f"/deployments/{stream.id}/timeline"))
    assert f"Ann asked to serve the model of run {second.run_id}" in timeline
    assert deployed(bob, first).version == 2

    assert policies.list_requests(bob, "trees") == []
    alone(deployed, bob, second)  # Ann's request has lapsed.
    alone(deployed, admin, stream.run.models[0])  # It was served, but never approved.
    assert "Your request is logged" in words(pages.post(f"/deployments/{stream.id}/rollback"))
    assert deployed(ann, second).version == 3
    assert decisions.roll_back(bob, "trees", BACK).versions[0].model_id == first.id


def test_archiving_does_not_free_the_name_from_the_rule(admin, stream, ann):
    def archive(caller, deployment, archived=True):
        annotations.annotate(caller, DeploymentRow, deployment, Annotation(archived=archived))

    model = clone(admin, stream)
    archive(admin, stream.id)
    guarded = deployed(admin, stream.run.models[0]).id
    policies.set_policy(admin, guarded, PolicySpec(second_person=True))
    with pytest.raises(ForbiddenError, match="only an administrator can archive"):
        archive(ann, guarded)
    archive(admin, guarded)

    with pytest.raises(ForbiddenError, match=f"belongs to the archived deployment {guarded}"):
        deployed(admin, model)
    with pytest.raises(ForbiddenError, match="belongs to the archived deployment"):
        archive(admin, stream.id, archived=False)
    archive(ann, guarded, archived=False)
    assert get_deployment(admin, "trees").id == guarded
