"""What an upgrade works out for runs, deployments and events that schema 0007 stored.

The backup holds a run that votes (3), a learned gate with its training rows (4), a second level
that was never fitted (5), a voting deployment (2), and an event that awaits approval (1).
"""

from pathlib import Path

import pytest

from demur.accounts.sign_in import host_administrator
from demur.audit.integrity import examine
from demur.audit.verifications import get_verification, verify_run
from demur.method.utilities import DEFAULT_UTILITIES
from demur.operations.backup import restore
from demur.operations.installation import upgrade
from demur.retraining.events import get_event
from demur.runs.runs import get_run
from demur.serving.figures import get_status
from tests.support.data import work
from tests.support.reading_pages import words
from tests.support.site import make_app, page_client


@pytest.fixture(scope="module")
def restored(server, pg_bin, tmp_path_factory):
    with server.database(tmp_path_factory.mktemp("home"), "template0", pg_bin=pg_bin) as db:
        manifest = restore(db, Path(__file__).with_name("schema-0007-votes-and-rows.tar.gz"))
        yield host_administrator(db), manifest.audit_head


def test_each_run_gains_its_delivered_utility_and_still_replays(restored):
    admin, head = restored
    for run_id in (1, 3, 4, 5):
        run = get_run(admin, run_id)
        counts = dict(run.models[0].report.counts)
        assert run.delivered == pytest.approx(DEFAULT_UTILITIES.delivered(**counts))
        assert run.delivered_low <= run.delivered <= run.delivered_high
    replays = [verify_run(admin, run_id).id for run_id in (3, 4, 5)]
    work(admin.db)
    found = [get_verification(admin, each) for each in replays]
    assert [(each.matches, each.apart) for each in found] == [
        (True, False),
        (True, True),
        (True, False),
    ]
    assert examine(admin.db, head).findings == []


def test_votes_count_in_the_headline_and_in_the_deployment(restored):
    admin, _ = restored
    run, status = get_run(admin, 3), get_status(admin, "votes")
    report = run.models[0].report
    assert run.net_gain == pytest.approx(
        report.voting.utility_with - report.accuracies.object_level
    )
    assert run.net_gain == report.net_gain.held_out != report.voting.net_gain_without
    assert (status.labelled, status.deployment.versions[0].promised.held_out) == (60, run.net_gain)
    assert status.delivered.realised != DEFAULT_UTILITIES.delivered(**dict(status.counts))


def test_pages_and_downloads_say_what_a_model_holds(restored, lasting_home):
    admin, _ = restored
    pages = page_client(make_app(admin.db, lasting_home), admin)
    model = get_run(admin, 4).models[0]
    for page in ("/runs/4", f"/models/{model.id}"):
        assert "The inputs of 80 training rows can be read" in words(pages.get(page))
    assert (
        "holds-80-training-rows"
        in pages.get(f"/models/{model.id}/file").headers["Content-Disposition"]
    )
    assert "It holds no training row." in words(pages.get("/runs/3"))
    assert 'id="second-level"' not in pages.get("/runs/5").text


def test_a_waiting_approval_is_compared_again_and_a_second_upgrade_changes_nothing(restored):
    admin, _ = restored
    event = get_event(admin, 1)
    own = event.comparison.profiles[0]
    assert (event.status, event.comparison.measure) == ("pending", "delivered utility")
    assert own.difference.value == pytest.approx(
        own.after.delivered.value - own.before.delivered.value
    )

    before = examine(admin.db, None).head
    upgrade(admin.db)
    assert examine(admin.db, None).head == before
