"""The demo's deployment, made by the real queue."""

from sqlalchemy import func, select

from demur.services import demo_deployment
from demur.services.profiles import typed_profile
from demur.services.retraining.events import list_events
from demur.services.serving.deployments import get_deployment
from demur.services.work import Job
from demur.store.tables.audit import AuditEvent
from tests.support.data import CHEAP_REVIEW, work


def test_the_replay_ends_in_real_events_and_a_repeat_adds_nothing(admin):
    def start():
        demo_deployment.queue_deployment(admin, typed_profile(CHEAP_REVIEW))
        demo_deployment.replay(Job(admin.db), run_id=1)  # As after a kill before the job's end.
        work(admin.db)
        with admin.db.transaction() as session:
            return session.scalar(select(func.count(AuditEvent.id)))

    assert start() == start()

    last, middle, first = list_events(admin, demo_deployment.NAME).items
    assert (first.cause, first.status, middle.cause) == ("new class", "promoted", "new labels")
    assert first.comparison.profiles[0].difference.low > 0
    assert (last.cause, last.status) == ("revised profile", "pending")
    assert len(last.comparison.profiles) == 2
    assert get_deployment(admin, demo_deployment.NAME).versions[-2].run_id == first.run_id
