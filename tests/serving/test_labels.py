"""Late labels, the tallies that a worker keeps from them, and the sealing of both logs."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pandas as pd
import pytest
from sqlalchemy import select, text
from sqlalchemy.exc import DBAPIError

from demur.method.utilities import DEFAULT_UTILITIES, Utilities
from demur.monitoring.status import get_series
from demur.serving import figures, settling, tallies
from demur.serving.cases import every_prediction, get_prediction, list_predictions
from demur.serving.checks import strays
from demur.serving.figures import get_status
from demur.serving.labels import label, label_table
from demur.serving.log import log_all
from demur.serving.predictions import predict, predict_many
from demur.serving.requests import CaseListing
from demur.serving.sealing import batch_digest, batch_of
from demur.serving.settling import settle, sweep
from demur.serving.tables import BatchRow, PredictionRow
from demur.store.tables import AuditEvent
from demur.work.attempts import Interrupted, Job
from tests.support.data import finished_run, work
from tests.support.database import counted_queries
from tests.support.serving import deployed, fresh_cases


def answered(admin, count, start=0, day=1):
    """Cases answered on a day of January, each with its true label."""
    specs, truth = fresh_cases(count, start, time=datetime(2024, 1, day, 12, tzinfo=UTC))
    answers = predict_many(admin, "trees", specs)
    return pd.DataFrame([dict(a) | {"label": truth[a.id], "day": day} for a in answers])


def give(admin, cases):
    return label(admin, "trees", zip(cases["id"], cases["label"], strict=True))


def status(admin):
    settle(Job(admin.db), 1)
    return get_status(admin, "trees")


def batches(db):
    with db.transaction() as session:
        return session.scalars(select(BatchRow).order_by(BatchRow.id)).all()


def test_the_gain_is_pooled_within_each_version_and_day(admin, monkeypatch):
    monkeypatch.setattr(settling, "BATCH_ROWS", 70)
    refined = Utilities(1, 0.5, 0, 0.8, {("reject", "ash", "birch"): 0.1})
    profiles = {1: Utilities(1, 0.7, 0, 0.9), 2: refined}
    models = finished_run(admin, profiles=profiles.values()).models
    deployed(admin, models[0])
    parts = [answered(admin, 150, 0, day=1), answered(admin, 60, 150, day=2)]
    deployed(admin, models[1])
    cases = pd.concat([*parts, answered(admin, 200, 300, day=2)], ignore_index=True)
    every = cases["day"].map({1: 1, 2: 3}).where(cases["rejected"], 20)
    cases["known"] = cases.index % every == 0
    give(admin, cases[cases["known"]].sample(frac=1, random_state=0))

    def gain(case):
        utilities, cell = profiles[case.version], (case.predicted, case.label)
        if case.predicted == case.label:
            return utilities.fn - utilities.tp
        return utilities.refined.get(("reject", *cell), utilities.tn) - utilities.fp

    total = 0
    for _, group in cases[cases["rejected"]].groupby(["version", "day"]):
        total += len(group) * group[group["known"]].apply(gain, axis=1).mean()
    found = status(admin)
    # Labels were chosen without regard to the score, so weighting by its bands changes little.
    assert found.net_gain.realised == pytest.approx(total / 410, abs=0.005)
    assert found.net_gain.low < found.net_gain.realised < found.net_gain.high
    assert (found.predictions, found.labelled) == (410, cases["known"].sum())
    coverage = cases.groupby("rejected")["known"].mean()
    assert dict(found.coverage) == {"accepted": coverage[False], "rejected": coverage[True]}
    points = get_series(admin, "trees").points
    days = [(p.version, p.first_period.day, p.predictions) for p in points]
    assert days == [(1, 1, 150), (1, 2, 60), (2, 2, 200)]

    give(admin, cases)
    plain = cases[cases["rejected"]].apply(gain, axis=1).groupby(cases["version"]).sum()
    found = status(admin)
    assert found.net_gain.realised == pytest.approx(plain.sum() / 410, abs=1e-12)
    assert found.live.net_gain.realised == pytest.approx(plain[2] / 200, abs=1e-12)
    assert (found.versions, found.live.versions) == ([1, 2], [2])


def test_the_gain_is_unknown_until_a_rejection_has_a_label(admin, deployment):
    empty = status(admin)
    assert (empty.predictions, empty.rejection_rate, empty.net_gain.realised) == (0, None, None)
    cases = answered(admin, 60)
    assert get_status(admin, "trees").predictions == 60  # Before any worker has seen them.
    give(admin, cases[~cases["rejected"]])
    assert get_status(admin, "trees").labels_waiting == (~cases["rejected"]).sum()
    found = status(admin)
    assert dict(found.coverage) == {"accepted": 1, "rejected": 0}
    assert set(found.net_gain.model_dump(exclude={"predictions", "unreached"}).values()) == {None}
    assert found.delivered.realised == pytest.approx(
        DEFAULT_UTILITIES.delivered(**dict(found.counts) | {"fn": found.rejected})
    )

    give(admin, cases.assign(label=cases["predicted"]))
    found = status(admin)
    assert found.counts.fp == found.counts.tn == 0
    assert found.net_gain.realised == pytest.approx(-0.65 * cases["rejected"].mean())


def test_a_long_backlog_is_counted_in_part_and_no_label_gets_ahead_of_its_case(
    admin, deployment, pages, monkeypatch
):
    monkeypatch.setattr(settling, "BATCH_ROWS", 20)
    for module in (figures, tallies):
        monkeypatch.setattr(module, "MOST_UNSETTLED", 10)
    give(admin, answered(admin, 50)[::-1])
    assert "The figures are catching up" in pages.get("/deployments/1").text

    def seen():
        found = get_status(admin, "trees")
        return found.predictions, found.labelled, found.catching_up

    steps = [seen()]
    for _ in range(3):
        with pytest.raises(Interrupted):
            settle(Job(admin.db, stopping=lambda: True), deployment.id)
        steps.append(seen())
    assert steps == [(10, 0, True), (30, 0, True), (50, 0, False), (50, 20, False)]
    assert status(admin).labelled == 50


def test_labels_may_be_repeated_corrected_or_unknown(admin, deployment):
    cases = answered(admin, 40)
    case = cases[cases["rejected"]].iloc[0]
    receipt = label(admin, "trees", [(case.id, case.predicted), ("nobody", "ash"), ("c1", " ")])
    assert (receipt.new, receipt.unknown) == (1, ["nobody"])
    assert get_prediction(admin, int(case.prediction_id)).outcome is None
    before = status(admin)
    assert dict(before.counts) == {"tp": 0, "fn": 1, "fp": 0, "tn": 0}

    file = f"Label;ID\n{case.predicted};{case.id}\nelm;{case.id}\n oak ;{case.id}\n".encode()
    receipt = label_table(admin, "trees", file)
    assert (receipt.new, receipt.corrected, receipt.repeated) == (0, 1, 0)
    assert "lacks these classes, so it is wrong on them: 'oak'" in receipt.warnings[-1]
    assert label_table(admin, "trees", file).repeated == 1
    assert dict(status(admin).counts) == {"tp": 0, "fn": 0, "fp": 0, "tn": 1}
    record = get_prediction(admin, int(case.prediction_id))
    assert [each.label for each in record.labels] == ["oak", "elm", case.predicted]
    assert (record.label, record.outcome) == ("oak", "tn")

    label(admin, "trees", [(case.id, case.predicted)])
    assert status(admin) == before


def test_racing_labellers_and_workers_count_each_case_once(admin, deployment):
    cases = answered(admin, 50)

    def labeller(seed):
        receipt = give(admin, cases.sample(frac=1, random_state=seed))
        settle(Job(admin.db), deployment.id)
        return receipt.new

    with ThreadPoolExecutor(5) as pool:
        assert sum(pool.map(labeller, range(5))) == 50
    work(admin.db)
    found = status(admin)
    assert (found.predictions, found.labelled) == (50, 50)
    assert sum(len(batch.row_ids) for batch in batches(admin.db)) == 100


def test_a_worker_that_dies_before_its_commit_leaves_all_to_the_next(admin, deployment):
    give(admin, answered(admin, 30))
    with admin.writing() as session:  # The last write of the worker's transaction will fail.
        session.execute(
            text("ALTER TABLE audit_events ADD CONSTRAINT dies CHECK (false) NOT VALID")
        )
    with pytest.raises(DBAPIError):
        settle(Job(admin.db), deployment.id)
    assert (get_status(admin, "trees").labelled, batches(admin.db)) == (0, [])
    with admin.writing() as session:
        session.execute(text("ALTER TABLE audit_events DROP CONSTRAINT dies"))
    found = status(admin)
    assert (found.predictions, found.labelled) == (30, 30)


def test_a_prediction_that_commits_late_is_still_counted_and_sealed(admin, deployment):
    slow = {"deployment_id": 1, "version": 1, "author_id": 1, "case_id": "slow", "inputs": {}}
    with admin.writing() as session:
        ((late, *_),) = log_all(session, [slow | {"predicted": "ash", "rejected": False}]).values()
        prompt = predict(admin, "trees", fresh_cases(1)[0][0]).prediction_id
        assert status(admin).predictions == 1
    sweep(Job(admin.db), 0)
    work(admin.db)
    assert late < prompt
    assert [batch.row_ids for batch in batches(admin.db)] == [[prompt], [late]]
    assert get_status(admin, "trees").predictions == 2
    with admin.reading() as session:
        assert batch_of(session, session.get_one(PredictionRow, late)).row_ids == [late]


def test_the_logs_are_append_only_and_their_seals_show_a_change(admin, deployment):
    give(admin, answered(admin, 5))
    status(admin)
    for table in ("predictions", "labels", "deployment_versions", "sealed_batches"):
        with pytest.raises(DBAPIError), admin.writing() as session:
            session.execute(text(f"DELETE FROM {table}"))
    with admin.writing() as session:
        events = session.scalars(select(AuditEvent).filter_by(action="sealed"))
        assert {key for e in events for key in e.seals} == {"sealed_batches/1", "sealed_batches/2"}

        def intact():
            return [batch_digest(session, b) == b.digest for b in batches(admin.db)]

        assert (intact(), [found.subject_id for found in strays(session)]) == ([True, True], [])
        session.execute(text("SET LOCAL session_replication_role = replica"))
        session.execute(text("UPDATE predictions SET rejected = NOT rejected WHERE id = 2"))
        assert intact() == [False, True]
        session.execute(text("UPDATE labels SET id = 99 WHERE id = 2"))
        assert (intact(), [found.subject_id for found in strays(session)]) == ([False, False], [99])


def test_unlabelled_cases_are_listed_whether_settled_or_not(admin, deployment):
    settled = answered(admin, 30)
    give(admin, settled[::3])
    status(admin)
    cases = pd.concat([settled, answered(admin, 30, 30)], ignore_index=True)
    give(admin, cases[1::3])
    waiting = cases.drop([*range(0, 30, 3), *range(1, 60, 3)])
    for _ in ("before the worker", "after it"):
        ids, before = [], None
        while before or not ids:
            listing = CaseListing(unlabelled=True, per_page=7, before=before)
            with counted_queries(admin.db) as queries:
                page = list_predictions(admin, "trees", listing)
            assert len(queries) <= 4  # One more finds the model that words the reasons.
            ids, before = ids + [case.id for case in page.items], page.next
        assert ids == waiting["id"].tolist()[::-1]
        rejected = every_prediction(
            admin, "trees", CaseListing(verdict="rejected", unlabelled=True)
        )
        assert [case.id for case in rejected] == waiting[waiting["rejected"]]["id"].tolist()[::-1]
        status(admin)
