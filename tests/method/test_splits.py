import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.method.splits import Role, Split, cut, draw, stratified_folds

sizes = st.lists(st.integers(1, 60), min_size=5, max_size=12)
quick = settings(derandomize=True, max_examples=50, deadline=None)


@quick
@given(sizes)
def test_each_class_is_spread_evenly(sizes):
    strata = np.repeat(np.arange(len(sizes)), sizes)
    rng, count = np.random.default_rng(0), len(strata) // 5
    folds, drawn = stratified_folds(strata, 5, rng), draw(strata, count, rng)
    assert drawn.sum() == count
    for stratum, size in enumerate(sizes):
        assert np.ptp(np.bincount(folds[strata == stratum], minlength=5)) <= 1
        assert abs(drawn[strata == stratum].sum() - size * count / len(strata)) <= 1


@quick
@given(sizes)
def test_a_cut_keeps_units_whole_and_in_order_and_leaves_no_part_empty(sizes):
    units = np.repeat(np.arange(len(sizes)), np.square(sizes))
    parts = cut(units, np.full(5, 0.2))
    assert set(parts) == {0, 1, 2, 3, 4}
    assert (np.diff(parts) >= 0).all()
    assert not np.diff(parts)[np.diff(units) == 0].any()


def test_a_turn_seals_one_fold_and_never_trains_on_withheld_rows():
    split = Split(
        np.array([1, 1, 2, 2, 1], dtype=np.int8), np.array([0, 1, 0, 1, 2], dtype=np.int8)
    )
    outer_fold = Split.from_bytes(split.to_bytes()).outer_fold(0)
    assert outer_fold.rows(Role.HELD_OUT).tolist() == [0, 2]
    assert outer_fold.rows(Role.TRAINING).tolist() == [1, 4]
    assert outer_fold.digest != split.digest
