"""Every form of every page. A new one is held to the same rules unless it is listed."""

import json

from sqlalchemy import text

from demur.audit.verifications import verify_run
from demur.runs import submission
from tests.support.forms import forms_in
from tests.support.site import page_client
from tests.support.world import marked, routes

REPEATABLE = {
    "datasets.clone",
    "datasets.new",
    "erasures.erase_cases",
    "erasures.erase_rows",
    "experiments.create_profile",
    "new_sweep.form",
    "sign_in.sign_out",
    "sign_in.switch_team",
    "sign_on.connect",
}
# Like those of any route named `new`, their fields cannot undo anyone's change.
ONLY_ADD = {
    "account.create_token",
    "account.set_password",
    "audit.start_check",
    "deployments.new",
    "erasures.erase_cases",
    "erasures.erase_rows",
    "models.run_with_limit",
    "new_sweep.form",
    "notifications.add",
    "people.create_team",
    "people.invite",
    "predictions.unlabelled",
    "retention.hold_dataset",
    "retention.hold_deployment",
    "retraining.decline",
    "retraining.retrain",
    "retraining.roll_back",
    "reviews.answer",
    "sign_in.form",
}
TYPED = {
    "account.create_token": {"name": "notebook"},
    "deployments.new": {"name": "second"},
    "models.run_with_limit": {"limit": "max_rejected=0.1"},
    "notifications.add": {"address": "http://127.0.0.1/", "secret": "A" * 32},
    "people.create_team": {"team": "Third"},
    "people.invite": {"name": "guest", "role": "auditor"},
}


def every_form(world):
    """One form for each route and set of fields, as an administrator finds them."""
    admin = world.callers["administrator"]
    submission.run_again(admin, 1)
    verify_run(admin, 1)
    client, adapter = page_client(world.app, admin), world.app.url_map.bind("localhost")
    found = {}
    for route in routes(world.app):
        if route.method == "GET" and not route.is_api and route.endpoint != "assets.vega":
            if "/charts/" in route.address:
                continue
            page = client.get(route.address, buffered=True)
            for form in forms_in(client, page) if page.mimetype == "text/html" else []:
                endpoint, _ = adapter.match(form.action.partition("?")[0], "POST")
                found.setdefault((endpoint, *form.fields), form)
    assert len(found) > 20
    return [(endpoint, form) for (endpoint, *_), form in found.items()]


def events(world):
    with world.db.transaction() as session:
        return session.scalar(text("SELECT count(*) FROM audit_events"))


def test_every_form_refuses_a_stale_edit_and_is_carried_out_once(world):
    exempt = marked(world.app, "repeatable")
    assert exempt == REPEATABLE
    forms = every_form(world)

    for endpoint, form in forms:
        only_adds = endpoint in ONLY_ADD or (
            endpoint.endswith(".new") and "seen" not in form.fields
        )
        assert "shown_at" in form.fields, endpoint
        if form.element.get("enctype"):
            assert endpoint in marked(world.app, "takes_file"), endpoint
        if form.element.select("input:not([type=hidden]), textarea, select"):
            assert "seen" in form.fields or only_adds, endpoint
        if "seen" in form.fields and not only_adds:
            before, stale = events(world), dict.fromkeys(json.loads(form.fields["seen"]), "older")
            other = {name: "older" for name in stale if name in form.fields}
            refused = form.send(seen=json.dumps(stale), **other)
            assert (refused.status_code, events(world)) == (409, before), endpoint
            assert "What has changed" in refused.text, endpoint

    carried_out = set()
    for endpoint, form in sorted(forms, key=lambda pair: pair[0] == "sign_in.sign_out"):
        before = events(world)
        required = [each["name"] for each in form.element.select("[required]:not([type=file])")]
        typed = {name: "1" for name in required if not form.fields.get(name)}
        typed |= TYPED.get(endpoint, {})
        first = form.send(**typed)
        if (after := events(world)) > before:
            second = form.send(**typed)
            assert (events(world), second.location) == (after, first.location), endpoint
            carried_out.add(endpoint)
    assert carried_out >= {*TYPED, "experiments.new", "profiles.new", "studies.new"}
