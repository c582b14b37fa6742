import math
from fractions import Fraction
from itertools import compress

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from demur import metafeatures
from demur.errors import InputError
from demur.method.metafeatures import METAFEATURES, NAMES, RATIO_CAP, metafeature_values, unusable

WRONG = [0.822336, 0.153599, 0.0120804, 0.011917007, 0.000067593, 0]
RIGHT = [0.986600914, 0.00741605, 0.0059091, 0.000060698, 0.000013238, 0]
PRINTED = {
    "A": (0.309972, 0.0450625),
    "B": (1 / 6, 1 / 6),
    "C": (0.822336, 0.9866),
    "D": (1, 1),
    "E": (0.822336, 0.9866),
    "F": (0.668737, 0.979184),
    "G": (5.35378, 133.036),
    "H": (68.0719, 166.963),
    "I": (0.153599, 0.00741605),
    "J": (4.96342, 74.0404),
    "K": (0.0120804, 0.0059091),
    "L": (0.988015, 0.999925),
    "M": (4.72544, 649.779),
    "N": (82.44, 13_524),
    "O": (0.451468, 0.0727565),
    "P": (0.30623, 0.447198),
}


def slowly(row):
    k, rising = len(row), sorted(row)
    p = [*rising[::-1], 0, 0]
    low, high = (rising[math.ceil(Fraction(tenths, 10) * k) - 1] for tenths in (1, 9))
    return [
        entropy(row, base=k),
        sum(value > 1 / k for value in row) / k,
        high - low,
        sum(value for value in row if value <= high),
        p[0],
        p[0] - p[1],
        p[0] / p[1],
        p[0] / p[2],
        p[1],
        p[0] / (p[1] + p[2]),
        p[2],
        sum(p[:3]),
        (p[0] - p[1]) / (p[1] - p[2]),
        sum(p[:3]) / sum(p[3:6]),
        entropy(p[:3], base=3),
        entropy(p[1:], base=k - 1),
    ]


@pytest.mark.parametrize(("position", "letter"), list(enumerate(PRINTED)))
def test_the_papers_two_instances(position, letter):
    assert METAFEATURES[position].letter == letter
    values = metafeatures([WRONG, RIGHT]).iloc[:, position]
    np.testing.assert_allclose(values, PRINTED[letter], rtol=1e-4)


@pytest.mark.parametrize("k", [4, 5, 9, 10, 11, 16, 17, 30, 70])
def test_the_kernel_agrees_with_the_definitions(k):
    proba = np.random.default_rng(k).dirichlet(np.ones(k), 30)
    np.testing.assert_allclose(metafeature_values(proba), [slowly(row) for row in proba], rtol=1e-9)


@pytest.mark.parametrize(("k", "undefined"), [(2, "HJKLMNOP"), (3, "N"), (4, "")])
def test_too_few_classes_leave_some_undefined(k, undefined):
    missing = np.isnan(metafeature_values(np.eye(k))).all(axis=0)
    assert "".join(m.letter for m in compress(METAFEATURES, missing)) == undefined


def test_zeros_and_ties_give_the_stated_finite_values():
    values = metafeatures([[1, 0, 0, 0], [0.25] * 4, [1, 1e-320, 0, 0]])
    assert np.isfinite(values).all(axis=None)
    assert values["first_over_second"].tolist() == [RATIO_CAP, 1, RATIO_CAP]
    assert values["margin_ratio"].tolist() == [RATIO_CAP, 1, RATIO_CAP]
    assert values["entropy_without_highest"].tolist() == pytest.approx([0, 1, 0])


@pytest.mark.parametrize(
    ("k", "skipped"),
    [
        (2, set(NAMES) - {"highest"}),
        (3, {"total_to_quantile", "top_three_total", "top_three_over_next_three"}),
        (9, {"total_to_quantile"}),
        (10, set()),
    ],
)
def test_a_search_skips_what_is_undefined_constant_or_implied(k, skipped):
    values = metafeature_values(np.random.default_rng(0).dirichlet(np.ones(k), 200))
    assert set(unusable(values, k)) == skipped


def test_the_index_is_kept_and_the_input_is_not_changed():
    proba = pd.DataFrame([[0.7, 0.30002]], index=["case"])
    assert metafeatures(proba).index.tolist() == ["case"]
    assert proba.to_numpy().tolist() == [[0.7, 0.30002]]


def test_the_quantile_can_be_set():
    assert metafeatures([[0.4, 0.3, 0.2, 0.1]], q=0.25).iloc[0, 2:4].tolist() == pytest.approx(
        [0.2, 0.6]
    )
    with pytest.raises(InputError, match="q is 0"):
        metafeatures([WRONG], q=0)
