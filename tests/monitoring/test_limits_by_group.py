"""A small group can break a limit of its own while all the cases together keep it."""

import numpy as np
import pytest

from demur.erasure.erasing import erase
from demur.erasure.requests import ErasureSpec
from demur.monitoring.requests import MonitoringSpec
from demur.monitoring.settings import set_monitoring
from tests.support.data import finished_run
from tests.support.monitoring import Desk, claims, nothing


def regional(rows, seed, **changes):
    """One case in seven is from the north, and only those have the `changes`."""
    north = np.random.default_rng([seed, 1]).random(rows) < 1 / 7
    frame = claims(rows, seed).assign(region="south")
    frame[north] = claims(rows, seed, **changes).assign(region="north")[north]
    return frame


def desk_with(admin, **limits):
    spec = {"gate": "threshold", "by": "region", "limits_by_group": True} | limits
    return Desk(admin, finished_run(admin, regional(8000, 0), name="regional", **spec), 0.3)


@pytest.mark.slow
def test_errors_in_one_group_raise_an_alert_that_names_it_and_closes(admin):
    desk = desk_with(admin, max_error=0.2)
    desk.send(regional(4000, 1))
    assert desk.open == []

    cases = desk.send(regional(4000, 2, broken=True))
    assert cases["wrong"].sum() / (~cases["rejected"]).sum() < 0.2
    (alert,) = desk.status.alerts
    assert "accepted answers has risen where region is 'north'. " in alert.summary
    assert "against its limit of 20%" in alert.summary

    erase(admin, ErasureSpec(deployment=desk.id, ids=list(cases["id"]), reason="A request"))
    desk.send(regional(1000, 3).query("region == 'south'").reset_index(drop=True))
    assert alert in desk.status.alerts
    desk.send(regional(8000, 4))
    assert desk.open == []


@pytest.mark.parametrize("by_group", [True, False])
def test_rejections_in_one_group_raise_an_alert_if_the_limit_holds_there(admin, by_group):
    desk = desk_with(admin, max_rejected=0.05, limits_by_group=by_group)
    cases = claims(3000, 1, spread=9).assign(region="south")
    cases[::7] = claims(3000, 2, spread=0.8).assign(region="north")[::7]
    desk.send(cases, nothing)
    told = [each.summary.split(".")[0] for each in desk.status.alerts if each.kind == "capacity"]
    assert (
        told
        == ["More cases go to review than there is capacity for where region is 'north'"] * by_group
    )


def test_a_rise_in_every_group_is_one_alert(admin):
    desk = desk_with(admin, max_error=0.2)
    cases = claims(4000, 1, broken=True).assign(region=regional(4000, 1)["region"])
    desk.send(cases)
    (alert,) = desk.status.alerts
    assert "where" not in alert.summary


def test_a_groups_capacity_alert_closes_only_on_that_groups_cases(admin):
    desk = desk_with(admin, max_rejected=0.05)
    set_monitoring(admin, desk.id, MonitoringSpec(drift=False))
    cases = claims(2000, 1, spread=9).assign(region="south")
    cases[::7] = claims(2000, 2, spread=0.8).assign(region="north")[::7]
    desk.send(cases, nothing)
    desk.send(claims(5000, 3, spread=9).assign(region="south"), nothing)
    assert desk.open == ["capacity"]

    desk.send(claims(200, 4, spread=9).assign(region="north"), nothing)
    assert desk.open == []
