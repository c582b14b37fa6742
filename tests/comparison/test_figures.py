"""Revalued figures, against plain arithmetic on the stored cases and against runs' own reports."""

import numpy as np
import pytest
from sqlalchemy import text

from demur.comparison.compare import compare
from demur.comparison.matrix import sensitivity, value_matrix
from demur.comparison.requests import FurtherProfiles, Reranking, Selection
from demur.comparison.rerank import rerank, rerank_all, shared_features
from demur.errors import ConflictError, InputError, NotFoundError
from demur.method.utilities import DEFAULT_UTILITIES
from demur.profiles.profiles import create_profile
from demur.profiles.requests import ProfileSpec, UtilitiesSpec
from demur.retraining.events import get_event
from demur.runs.evaluations import all_evaluations
from demur.runs.models import scored_cases
from demur.runs.requests import EvaluationListing
from demur.runs.searches import list_searches
from tests.comparison.examples import COSTS, REFINED, weighted_groups
from tests.support.data import CHEAP_REVIEW, submit
from tests.support.database import add_user


def worth(u, case, rejected):
    """One case's utility, looked up the slow way."""
    generic = [[u.fp, u.tp], [u.tn, u.fn]][rejected][case.predicted == case.actual]
    return u.refined.get((["accept", "reject"][rejected], case.predicted, case.actual), generic)


def utilities_of(caller, model_id, u, gated=True):
    cases = scored_cases(caller, model_id).itertuples()
    return np.array([worth(u, case, gated and case.rejected) for case in cases])


def gate_search(caller, run):
    return next(s for s in list_searches(caller, run.id) if s.model_id == run.models[0].id)


def test_the_matrix_values_weighted_cases_under_a_refined_profile(admin, compared):
    run = compared.weighted
    matrix = value_matrix(admin, run.id, FurtherProfiles())
    weights = weighted_groups()["weight"].to_numpy()[scored_cases(admin, run.models[0].id).row - 1]
    assert [[line.revalued for line in row] for row in matrix.rows] == [[0, 1], [1, 0]]
    for model, row in zip(run.models, matrix.rows, strict=True):
        for u, line in zip((DEFAULT_UTILITIES, REFINED), row, strict=True):
            gated, plain = (utilities_of(admin, model.id, u, gated) for gated in (True, False))
            assert line.net_gain.value == pytest.approx(np.average(gated - plain, weights=weights))
            assert line.utility == pytest.approx(np.average(gated, weights=weights))


def test_revaluing_under_the_same_utilities_gives_the_runs_own_interval(admin, compared):
    for run, position, u in [
        (compared.first, 0, DEFAULT_UTILITIES),
        (compared.weighted, 1, REFINED),
        (compared.other_split, 0, DEFAULT_UTILITIES),
    ]:
        twin = create_profile(admin, ProfileSpec(name="Twin", utilities=UtilitiesSpec.of(u)))
        line = value_matrix(admin, run.id, FurtherProfiles(profile=[twin.id])).rows[position][-1]
        model = run.models[position]
        assert line.revalued
        assert dict(line.net_gain) == {
            "value": model.net_gain,
            "low": model.low,
            "high": model.high,
        }
        assert line.verdict == model.verdict


def test_a_gain_in_money_is_the_cost_that_rejecting_saved(admin, compared):
    run, selection = compared.same_rows, {"profile": [compared.costs.id]}
    line, counts = (
        compare(admin, Selection(run=[run.id], **selection)).lines[0],
        run.models[0].report.counts,
    )
    saved = counts.tn * (COSTS["fp"] - COSTS["tn"]) - counts.fn * (COSTS["fn"] - COSTS["tp"])
    assert line.money.value == pytest.approx(1000 * saved / line.cases)
    assert line.money.low < line.money.value < line.money.high


def test_only_runs_on_the_same_rows_are_paired(admin, compared):
    runs = [compared.first, compared.same_rows, compared.other_split]
    ids, (bayes, threshold, _) = [run.id for run in runs], (run.models[0] for run in runs)
    first, second, third, other_profile = compare(admin, Selection(run=ids)).lines
    assert (first.lead, third.lead, other_profile.lead) == (None, None, None)
    assert second.reference == first.name
    ours, theirs = (utilities_of(admin, m.id, DEFAULT_UTILITIES) for m in (threshold, bayes))
    assert second.lead.utility.value == pytest.approx((ours - theirs).mean())
    assert second.lead.net_gain.value == pytest.approx(threshold.net_gain - bayes.net_gain)

    turned = compare(admin, Selection(run=ids, reference=threshold.id)).lines
    assert turned[1].lead is None
    assert turned[0].lead.net_gain == bayes.report.over_threshold


def test_differences_come_first_and_each_kind_has_its_warning(admin, compared):
    def warned(*runs):
        found = compare(admin, Selection(run=[run.id for run in runs]))
        return [warning.split(" differ")[0] for warning in found.warnings]

    assert warned(compared.same_rows) == []
    assert warned(compared.first, compared.same_rows) == ["The profiles"]
    assert warned(compared.same_rows, compared.other_split) == ["The splits"]
    assert warned(compared.same_rows, compared.weighted) == ["The data", "The profiles"]

    found = compare(admin, Selection(run=[compared.same_rows.id, compared.other_split.id])).settings
    differing = [setting.values for setting in found if setting.differs]
    assert [setting.values for setting in found[: len(differing)]] == differing
    assert ["threshold", "none"] in differing
    assert ["0", "1"] in differing
    found = compare(admin, Selection(run=[compared.first.id, compared.same_rows.id])).settings
    assert [s.title for s in found if s.differs] == [
        "Dataset",
        "Profiles",
        "Kind of gate",
        "Metafeature search",
        "Bins of the bayes gate",
    ]


def test_an_event_brings_its_live_model_and_its_challenger(admin, compared):
    both = get_event(admin, compared.event_id).comparison.profiles[0]
    found = compare(admin, Selection(event=[compared.event_id], profile=[compared.costs.id]))
    live, challenger = found.lines
    assert (live.net_gain, challenger.net_gain) == (both.before.net_gain, both.after.net_gain)
    assert (challenger.reference, challenger.lead.delivered) == (live.name, both.difference)
    assert "was not valued under" in found.omissions[0]


def test_a_profile_alone_brings_the_gates_tuned_for_it(admin, compared):
    cheap = compared.first.models[1]
    lines = compare(admin, Selection(profile=[cheap.profile_id])).lines
    assert cheap.id in [line.model_id for line in lines]
    assert {(line.profile_id, line.revalued) for line in lines} == {(cheap.profile_id, False)}


def test_a_run_without_a_result_is_named(admin, compared):
    queued = submit(admin)
    found = compare(admin, Selection(run=[queued]))
    assert (found.lines, found.omissions) == (
        [],
        [f"Run {queued} has no result: its status is queued."],
    )
    with pytest.raises(ConflictError, match="no gates to value"):
        value_matrix(admin, queued, FurtherProfiles())


def test_the_heat_map_is_the_gain_from_the_counts_and_breaks_even_where_it_says(admin, compared):
    model = compared.first.models[0]
    found, counts = sensitivity(admin, model.id), model.report.counts
    assert (found.own.value, found.own.low) == (model.net_gain, model.low)
    assert len(found.grid) == 121
    for point in found.grid:
        gain = (counts.fn * (point.fn - 1) + counts.tn * point.tn) / model.report.cases
        assert point.value == pytest.approx(gain)
    assert (found.grid[0].verdict, found.grid[-1].verdict) == ("hurts", "helps")
    assert counts.fn * (found.break_even_fn - 1) + counts.tn * 0.85 == pytest.approx(0)
    assert counts.fn * (0.35 - 1) + counts.tn * found.break_even_tn == pytest.approx(0)

    idle = sensitivity(admin, compared.other_split.models[0].id)
    assert (idle.break_even_fn, idle.break_even_tn) == (None, None)
    assert {(point.value, point.verdict) for point in idle.grid} == {(0, "unclear")}


def test_the_database_ranks_as_the_library_would_from_the_counts(admin, compared):
    search, (own, cheap) = gate_search(admin, compared.first), compared.first.profile_ids
    stored = list(all_evaluations(admin, search, EvaluationListing()))
    for each in stored:
        each["revalued"] = CHEAP_REVIEW.net_gain(**{n: each[n] for n in ("tp", "fn", "fp", "tn")})
    expected = sorted(stored, key=lambda e: (-round(e["revalued"], 10), e["size"], e["position"]))
    ranked = list(rerank_all(admin, search.id, cheap))
    assert [e.features for e in ranked] == [e["features"] for e in expected]
    np.testing.assert_allclose([e.revalued for e in ranked], [e["revalued"] for e in expected])
    assert rerank(admin, search.id, Reranking(profile_id=cheap, page=2)).items == ranked[25:50]

    winner = rerank(admin, search.id, Reranking(profile_id=own)).items[0]
    assert (winner.position, winner.revalued) == (search.winner, pytest.approx(search.score))

    for share in shared_features(admin, search.id, cheap).features:
        assert share.revalued == np.mean([share.feature in e["features"] for e in expected[:100]])
        assert share.searched == np.mean([share.feature in e["features"] for e in stored[:100]])


def test_four_counts_cannot_rank_a_refined_profile_or_a_classifiers_search(admin, compared):
    generic, refined = (Reranking(profile_id=each) for each in compared.weighted.profile_ids)
    with pytest.raises(InputError, match="refined by class"):
        rerank(admin, gate_search(admin, compared.first).id, refined)
    with pytest.raises(InputError, match="a classifier's features"):
        rerank(admin, list_searches(admin, compared.first.id)[0].id, generic)


def test_another_teams_things_cannot_be_compared(db, admin, compared):
    outsider, run = add_user(db, "member@example.org", team="Other"), compared.first
    own = create_profile(outsider, ProfileSpec(name="Own", costs=COSTS))
    for attempt in (
        lambda: compare(outsider, Selection(run=[run.id])),
        lambda: compare(outsider, Selection(profile=run.profile_ids)),
        lambda: compare(outsider, Selection(event=[compared.event_id])),
        lambda: value_matrix(outsider, run.id, FurtherProfiles()),
        lambda: sensitivity(outsider, run.models[0].id),
        lambda: rerank(outsider, gate_search(admin, run).id, Reranking(profile_id=own.id)),
    ):
        with pytest.raises(NotFoundError):
            attempt()


def test_changed_cases_are_refused_and_not_revalued(db, admin, compared):
    with db.transaction() as session:
        session.execute(text("SET LOCAL session_replication_role = replica"))
        session.execute(
            text(
                "UPDATE blob_chunks SET content = 'x' "
                "WHERE digest IN (SELECT cases_blob FROM models)"
            )
        )
    with pytest.raises(ConflictError, match="changed or removed"):
        value_matrix(admin, compared.first.id, FurtherProfiles())
