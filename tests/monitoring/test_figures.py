"""Spot checks, expected figures, drift and upstream versions, through the real services."""

import numpy as np
import pytest

from demur.audit.integrity import examine
from demur.monitoring.requests import MonitoringSpec
from demur.monitoring.settings import set_monitoring
from demur.monitoring.status import get_series
from demur.runs.runs import get_run
from demur.serving.cases import list_predictions
from demur.serving.predictions import predict
from demur.serving.requests import CaseFileSpec, CaseListing, CaseSpec
from tests.support.monitoring import Desk, claims, claims_run, nothing
from tests.support.serving import deployed


def single(caller, frame, name="claims", **fields):
    rows = frame.drop(columns="label").to_dict("records")
    specs = (CaseSpec(id=f"c{n}", inputs=row, **fields) for n, row in enumerate(rows))
    return [predict(caller, name, spec) for spec in specs]


def test_one_accepted_answer_in_fifty_is_flagged_and_keeps_its_chance(admin):
    desk = Desk(admin, get_run(admin, 1), share=None)
    cases = desk.send(5000, nothing)
    assert not (cases["spot_check"] & cases["rejected"]).any()
    assert 0.014 < cases["spot_check"][~cases["rejected"]].mean() < 0.026

    set_monitoring(admin, desk.id, MonitoringSpec(spot_checks="100%"))
    later = desk.send(50, nothing)
    assert (later["spot_check"] == ~later["rejected"]).all()
    listed = list_predictions(admin, desk.id, CaseListing(spot_check=True, per_page=1000)).items
    assert [case.spot_chance for case in listed] == (
        [1] * later["spot_check"].sum() + [0.02] * cases["spot_check"].sum()
    )
    assert examine(admin.db, None).findings == []


def test_a_repeat_keeps_its_flag_and_each_deployment_draws_its_own(admin, desk):
    frame = claims(150, 1)
    first = [answer.spot_check for answer in single(admin, frame)]
    set_monitoring(admin, desk.id, MonitoringSpec(spot_checks=0))
    assert desk.send(frame, nothing)["spot_check"].tolist() == first
    assert not predict(
        admin, "claims", CaseSpec(id="new", inputs=frame.iloc[0].to_dict())
    ).spot_check

    deployed(admin, get_run(admin, 1).models[0], "twin", spot_checks=0.1)
    other = [answer.spot_check for answer in single(admin, frame, "twin")]
    assert 5 < sum(other) < 30
    assert other != first


def test_complaints_do_not_move_the_figures_in_all_or_by_group(limited):
    cases = limited.send(6000)
    before = limited.status
    limited.label(cases[cases["wrong"] & (cases.index % 2 == 0)])
    status = limited.status

    checks = cases[cases["spot_check"]]
    assert dict(status.spot_checks) == {
        "flagged": len(checks),
        "returned": len(checks),
        "wrong": checks["wrong"].sum(),
    }
    assert status.basis == "spot checks"
    assert status.accepted_error.realised == pytest.approx(checks["wrong"].mean())
    assert status.delivered == before.delivered
    assert get_series(limited.caller, limited.id).points[0].delivered == status.delivered
    by_channel = checks.groupby("channel")["wrong"].mean()
    assert [group.accepted_error.realised for group in status.groups] == pytest.approx(
        [*by_channel]
    )
    assert limited.open == []


def test_complaints_alone_are_not_taken_for_all(desk):
    cases = desk.send(4000, lambda cases: cases["wrong"])
    status, truth = desk.status, cases["wrong"][~cases["rejected"]].mean()
    assert status.basis == "complaints"
    assert status.accepted_error.low < truth < status.accepted_error.realised < 2.2 * truth
    assert (status.keeps_promises, desk.open) == (None, [])
    assert "probably labelled for that reason" in status.caveats()[0]


def test_a_few_complaints_cannot_show_that_promises_are_kept(desk):
    desk.send(4000, lambda cases: cases["wrong"] & (cases.index % 40 == 0), broken=True)
    assert [check.status for check in desk.status.promises] == ["unknown", "unknown"]


def test_other_labels_serve_with_their_assumption_stated(desk):
    desk.send(3000, lambda cases: cases.index % 3 == 0)
    assert desk.status.basis == "other labels"
    assert "do not rest on spot checks" in desk.status.caveats()[0]


@pytest.mark.parametrize("spread", [3, 1])
def test_expected_figures_follow_the_scores_with_no_label(desk, spread):
    assert (desk.status.expected, desk.status.drift) == (None, None)
    cases = desk.send(5000, nothing, spread=spread)
    status, accepted = desk.status, cases[~cases["rejected"]]

    assert status.accepted_error.realised is None
    assert status.expected.accepted_error == pytest.approx(accepted["wrong"].mean(), abs=0.04)
    delivered = np.where(cases["rejected"], 0.85 / 1.5, ~cases["wrong"]).mean()
    assert status.expected.delivered == pytest.approx(delivered, abs=0.04)
    assert status.drift.scores.clear == (spread == 1)


def test_drift_names_the_column_that_moved(admin):
    desk = Desk(admin, claims_run(admin, gate="logistic"))
    desk.send(1000, nothing)
    assert not any(each.clear for each in desk.status.drift.moves)

    desk.send(1000, nothing, amount=1)
    first, *others = desk.status.drift.columns
    assert (first.column, first.clear, [each.clear for each in others]) == (
        "amount",
        True,
        [False] * 3,
    )
    assert first.shift == pytest.approx(0.38, abs=0.05)
    assert "In 'amount', values of" in desk.status.alerts[0].summary

    desk.send(1000, nothing)
    assert desk.open == []


def test_cases_of_another_upstream_version_are_flagged_and_kept_apart(limited):
    own = limited.send(600, spec=CaseFileSpec(upstream_version="v1"))
    unnamed = limited.send(400)
    before = limited.status
    other = limited.send(300, spec=CaseFileSpec(upstream_version="v2"), broken=True)
    status = limited.status

    assert [cases["other_upstream"].mean() for cases in (own, unnamed, other)] == [0, 0, 1]
    assert (before.other_upstream, before.alerts) == (None, [])
    assert (status.live, status.groups) == (before.live, before.groups)
    assert (status.predictions, status.other_upstream.predictions) == (1300, 300)
    (alert,) = (each for each in status.alerts if each.kind == "upstream version")
    assert (
        "fitted to version 'v1' of your model, but 300 of the latest 1,000 cases" in alert.summary
    )

    limited.send(1000, spec=CaseFileSpec(upstream_version="v1"))
    assert "upstream version" not in limited.open
    assert examine(limited.db, None).findings == []


def test_a_run_that_names_no_version_learns_it_from_the_first_cases(admin, desk):
    def answer(number, version):
        inputs = claims(1, number).iloc[0].to_dict()
        return predict(
            admin, "claims", CaseSpec(id=number, inputs=inputs, upstream_version=version)
        )

    named = ["a trial", *["7"] * 22, "7.0", None, "8"]
    assert [answer(*each).other_upstream for each in enumerate(named)] == [False] * 25 + [True]
