"""A leaderboard's figures, on simulated runs whose truth is known."""

import numpy as np
import pytest
from scipy.stats import norm, t

from demur.experiment.report import Selection
from demur.experiment.sweep.leaderboard import leaderboard
from demur.experiment.sweep.plan import Plan, Setting
from demur.experiment.sweep.pooling import HeldOutRows, RepeatedSplits
from demur.experiment.sweep.trials import Source, Trials
from demur.method.utilities import Utilities
from demur.method.valuation import Decisions

ACCURACY = Utilities(tp=1, fn=0, fp=0, tn=0)
ROWS, HELD = 200, 40


def board_of(X, y, rng, splits=5, nested=False, meets_limits=lambda setting: True, lost=()):
    """Setting j reads column j alone, and answers the class whose training mean is nearer."""
    trials = Trials(ACCURACY, nested)
    for seed in range(splits):
        held, train = np.split(rng.permutation(ROWS), [HELD])
        means = [X[train][y[train] == name].mean(axis=0) for name in (0, 1)]
        answers = (np.abs(X - means[1]) < np.abs(X - means[0])).astype(np.intp)
        for setting, own in enumerate(answers.T):
            selection = Selection(
                delivered=(own == y)[train].mean(), meets_limits=meets_limits(setting)
            )
            source = Source(setting, seed, seed, setting, selection, False, False, "a", len(train))
            decided = Decisions(["a", "b"], own[held], own[held], np.zeros(HELD, bool), y[held])
            if (setting, seed) not in lost:
                trials.add(source, held, decided)
    values = [{"gate_bins": each // 2, "folds": each % 2} for each in range(X.shape[1])]
    settings = [
        Setting(name=str(n), values=own, rows="", stands_for=[{k: str(v) for k, v in own.items()}])
        for n, own in enumerate(values)
    ]
    plan = Plan(settings=settings, seeds=list(range(splits)), fits=0, repeats=0, left_out=[])
    return leaderboard(plan, trials, 1, None)


def table(rng, gaps):
    y = np.arange(ROWS) % 2
    return rng.normal(size=(ROWS, len(gaps))) + np.outer(y, gaps), y


def test_on_pure_noise_the_winner_of_50_settings_shows_no_lead():
    rng = np.random.default_rng(0)
    boards = [board_of(*table(rng, np.zeros(50)), rng) for _ in range(40)]
    honest = np.mean([board.winner.delivered.value for board in boards])
    luckiest = np.mean([board.standings[0].delivered.value for board in boards])

    assert honest == pytest.approx(0.5, abs=0.015)
    assert luckiest > 0.57
    assert sum(board.winner.lead.direction == "helps" for board in boards) <= 1
    assert sum(any("clearly" in own.remark for own in board.standings) for board in boards) <= 2
    assert sum(e.spread.direction != "unclear" for board in boards for e in board.effects) <= 2


@pytest.mark.parametrize("splits", [1, 5, 20])
def test_the_intervals_cover_however_much_the_splits_overlap(splits):
    rng, gaps = np.random.default_rng(splits), np.array([1.0, 1.0])
    truth, covered, naive, level = norm.cdf(0.5), [], [], []
    for _ in range(150):
        first, second = sorted(
            board_of(*table(rng, gaps), rng, splits).standings, key=lambda own: own.setting
        )
        covered.append(first.delivered.low <= truth <= first.delivered.high)
        level.append((first.over_reference or second.over_reference).direction == "unclear")
        alone = 1.96 * np.sqrt(truth * (1 - truth) / (HELD * splits))
        naive.append(abs(first.delivered.value - truth) <= alone)

    assert np.mean(covered) >= 0.92
    assert np.mean(level) >= 0.92
    assert splits < 20 or np.mean(naive) < 0.75


def test_a_real_difference_is_found_and_credited_to_its_option():
    rng = np.random.default_rng(0)
    board = board_of(*table(rng, [0, 3, 0, 3]), rng)
    remarks = {own.setting: own.remark for own in board.standings}

    assert board.winner.setting in (1, 3)
    assert (remarks[0], remarks[2], remarks[4 - board.winner.setting]) == (
        "clearly worse",
        "clearly worse",
        "within chance",
    )
    assert "That is clearly better than a constant answer" in board.summary
    assert [(e.option, e.spread.direction) for e in board.effects] == [
        ("folds", "helps"),
        ("gate_bins", "unclear"),
    ]
    assert board.effects[0].values[0].settings == [1, 3]


def test_a_missing_combination_is_not_charged_to_another_option():
    rng = np.random.default_rng(0)
    X, y = table(rng, [3, 0, 0, 0])
    X[:, 1] = X[:, 0]  # The folds make no difference. The bins do, and one of theirs never ran.
    board = board_of(X, y, rng, lost=[(3, seed) for seed in range(5)])
    bins, folds = board.effects

    assert (bins.option, bins.spread.direction) == ("gate_bins", "helps")
    assert (folds.spread.value, folds.summary) == (0, "Folds: it made no difference.")


def test_a_split_that_lost_a_run_makes_no_choice():
    rng = np.random.default_rng(0)
    winner = board_of(*table(rng, [0, 3]), rng, lost=[(1, 0)]).winner
    assert (winner.setting, winner.run_id, winner.splits, winner.agreeing) == (1, 1, 4, 4)


def test_a_setting_that_misses_its_limits_does_not_win():
    rng = np.random.default_rng(0)
    board = board_of(*table(rng, [1, 4]), rng, meets_limits=lambda setting: setting == 0)
    assert (board.winner.setting, board.standings[0].remark) == (0, "clearly better")


def test_with_every_row_scored_there_is_no_winner():
    rng = np.random.default_rng(0)
    board = board_of(*table(rng, [0, 3]), rng, nested=True)
    assert (board.winner, board.reference, board.standings[0].remark) == (None, 1, "first")


def test_splits_that_hold_out_the_same_rows_narrow_nothing():
    values, rows = np.arange(100) % 2 * 1.0, HeldOutRows(np.arange(100), None, 400)
    splits = RepeatedSplits(dict.fromkeys(range(10), rows))
    once, often = (splits.mean(dict.fromkeys(range(count), values)) for count in (1, 10))

    assert once.high - 0.5 == pytest.approx(t.ppf(0.975, 99) * np.sqrt(0.25 / 99 + 1e-4))
    assert often.high - 0.5 == pytest.approx(once.high - 0.5)


def test_groups_count_once_and_weights_count_as_given():
    values, weights = np.repeat([0.0, 1, 0, 1], 25), np.repeat([1.0, 3, 1, 3], 25)
    alone, grouped, single = (
        RepeatedSplits({0: HeldOutRows(units, weights, 400)}).mean({0: values})
        for units in (np.arange(100), np.arange(100) // 25, np.zeros(100, int))
    )
    assert alone.value == grouped.value == pytest.approx(0.75)
    assert 0.75 - grouped.low > 5 * (0.75 - alone.low)
    assert single.low is None
