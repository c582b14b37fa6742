import io
from dataclasses import replace

import pandas as pd
import pytest

from demur.audit import replay
from demur.audit.integrity import examine
from demur.audit.verifications import execute_verification, get_verification, verify_run
from demur.errors import ConflictError, NotFoundError
from demur.experiment.run import library_versions
from demur.method.classifiers import naive_bayes
from demur.method.gates import threshold
from demur.method.gates.base import GATES
from demur.runs.evaluation_rows import evaluations_hash, read_evaluations
from demur.runs.execution import RunInputs
from demur.runs.submission import run_again
from demur.runs.tables import ModelRow
from demur.store.blobs import get_blob, put_blob
from demur.work.attempts import Job
from tests.audit.tampering import rewrite_chain, tamper
from tests.support.data import blobs, finished_run, work


def verified(caller, run_id=1):
    queued = verify_run(caller, run_id)
    execute_verification(Job(caller.db), queued.id)
    result = get_verification(caller, queued.id)
    assert result.status == "succeeded", result.error
    return result


def parts(result, outcome):
    return {each.part for each in result.comparisons if each.outcome == outcome}


def differences(result):
    return " ".join(told for each in result.comparisons for told in each.differences)


def test_an_auditor_replays_a_run_and_every_evaluation_matches(db, run, auditor):
    queued = verify_run(auditor, run.id)
    assert verify_run(auditor, run.id).id == queued.id
    work(db)

    result = get_verification(auditor, queued.id)
    assert (result.matches, result.evaluations) == (True, run.evaluations)
    assert parts(result, "match") == {"record", "stored model", "search", "refit"}
    decisions = [each.compared for each in result.comparisons if "decisions" in each.title]
    assert decisions == [run.models[0].report.cases] * 4
    tamper(db, "UPDATE verifications SET matches = false")
    assert [finding.subject for finding in examine(db, None).findings] == ["verifications"]


@pytest.mark.parametrize(
    "spec",
    [
        {"gate": "auto", "gate_search": "greedy-forward", "second_level": "tp=1,fn=0.5,fp=0,tn=1"},
        {"protocol": "nested", "folds": 3, "classifier": "logistic", "gate": "threshold"},
        {"protocol": "paper", "withhold": ("ash",), "vote_window": 3},
    ],
    ids=["auto", "nested", "paper"],
)
def test_other_kinds_of_run_match_too(admin, spec):
    result = verified(admin, finished_run(admin, blobs(200), **spec).id)

    assert (result.matches, differences(result)) == (True, "")


def test_a_forged_evaluation_is_found_even_with_every_hash_recomputed(db, admin):
    tamper(db, "UPDATE evaluations SET tp = tp + 1 WHERE search_id = 1 AND position = 7")
    with db.transaction() as session:
        forged = evaluations_hash(read_evaluations(session, 1, 4))
    tamper(db, f"UPDATE searches SET evaluations_hash = '{forged}' WHERE id = 1")
    rewrite_chain(db)

    result = verified(admin)

    assert (result.matches, parts(result, "mismatch")) == (False, {"search"})
    assert "tp differs in 1 of the evaluations, first at position 7" in differences(result)


def test_a_forged_verdict_is_found_even_with_every_hash_recomputed(db, admin):
    with db.transaction() as session:
        cases = pd.read_parquet(io.BytesIO(get_blob(session, session.get(ModelRow, 2).cases_blob)))
        cases.loc[5, "rejected"] ^= True
        forged = put_blob(session, cases.to_parquet())
    tamper(db, f"UPDATE models SET cases_blob = '{forged}' WHERE id = 2")
    rewrite_chain(db)

    result = verified(admin)

    assert parts(result, "mismatch") == {"stored model", "refit"}
    assert f"decision differs on 1 of the rows, first on row {cases.row[5] + 1}." in differences(
        result
    )


@pytest.mark.parametrize(
    ("statement", "told"),
    [
        ("UPDATE runs SET net_gain = 0.9", "run.net_gain is stored as 0.9"),
        (
            "UPDATE models SET report = jsonb_set(report::jsonb, '{counts,tn}', '999')",
            "counts.tn is stored as 999",
        ),
        (
            "UPDATE models SET report = jsonb_set(report::jsonb, '{over_threshold,low}', '0.5')",
            "over_threshold.low is stored as 0.5",
        ),
    ],
    ids=["headline", "count", "interval"],
)
def test_a_forged_figure_is_found_even_with_every_hash_recomputed(db, admin, statement, told):
    tamper(db, statement)
    rewrite_chain(db)

    result = verified(admin)

    assert (result.matches, told in differences(result)) == (False, True)


@pytest.mark.parametrize(
    ("statement", "told"),
    [
        ("UPDATE blob_chunks SET content = ''", "Model 1 has had its file changed"),
        ("UPDATE runs SET status = 'queued', spec = '{\"seed\": \"x\"}'", "set back to unfinished"),
    ],
    ids=["files", "run"],
)
def test_a_run_too_damaged_to_replay_is_a_mismatch(db, admin, statement, told):
    tamper(db, statement)

    result = verified(admin)

    assert (result.matches, told in differences(result)) == (False, True)
    assert result.comparisons[-1].title == "The replay could not go on"


def test_only_a_learned_refit_under_other_libraries_is_reported_apart(admin, monkeypatch):
    learned = finished_run(admin, blobs(200), classifier="logistic", gate="threshold").id
    compute = RunInputs.compute

    def fit_differently(inputs):
        frame = inputs.dataset.frame
        noisy = replace(inputs.dataset, frame=frame.assign(x0=frame["x0"].to_numpy()[::-1]))
        return compute(replace(inputs, dataset=noisy))

    monkeypatch.setattr(RunInputs, "compute", fit_differently)
    assert parts(verified(admin, learned), "mismatch") == {"refit"}

    monkeypatch.setattr(replay, "library_versions", lambda: library_versions() | {"numpy": "9"})
    result = verified(admin, learned)
    assert (result.matches, parts(result, "apart")) == (True, {"refit"})
    assert parts(verified(admin, 1), "mismatch") == {"search", "refit"}


def test_refusals(admin, outsider):
    with pytest.raises(ConflictError, match="no result to verify: it is queued"):
        verify_run(admin, run_again(admin, 1))
    with pytest.raises(NotFoundError, match="There is no run 1"):
        verify_run(outsider, 1)


def test_a_run_replays_its_own_choices_after_the_defaults_have_changed(admin, monkeypatch):
    options = {"gate": "auto", "gate_search": "greedy-forward", "bins": ()}
    run = finished_run(admin, blobs(200), **options)
    monkeypatch.setitem(naive_bayes._DEFAULTS, "smoothing", 2.0)
    monkeypatch.setitem(naive_bayes._BINS_FROM_ROWS, 0, (5,))
    monkeypatch.setattr(GATES["class-threshold"], "in_auto", False)
    later = finished_run(admin, blobs(200), **options)

    assert (run.spec.smoothing, later.spec.smoothing, later.spec.bins) == (0.1, 2.0, (5,))
    assert set(run.spec.gate_candidates) - set(later.spec.gate_candidates) == {"class-threshold"}
    assert {each.outcome for each in verified(admin, run.id).comparisons} == {"match"}


def test_any_refit_by_a_later_method_is_reported_apart(admin, monkeypatch):
    run = finished_run(admin, blobs(200), gate="threshold")
    monkeypatch.setattr(threshold, "between", lambda low, high: high)
    assert parts(verified(admin, run.id), "mismatch") == {"refit"}

    monkeypatch.setattr(replay, "library_versions", lambda: library_versions() | {"method": "99"})
    result = verified(admin, run.id)
    assert (result.matches, parts(result, "apart")) == (True, {"refit"})
