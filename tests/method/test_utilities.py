import json

import numpy as np
import pytest

from demur.errors import InputError
from demur.method.utilities import DEFAULT_UTILITIES, Utilities

TUMOUR = Utilities(
    tp=0.5,
    fn=0.5,
    fp=0.5,
    tn=0.5,
    refined={
        ("accept", "B", "B"): 0.8,
        ("accept", "B", "M"): 0.0,
        ("accept", "M", "M"): 1.0,
        ("accept", "M", "B"): 0.6,
        ("reject", "B", "M"): 0.8,
        ("reject", "B", "B"): 0.7,
        ("reject", "M", "B"): 0.5,
        ("reject", "M", "M"): 0.1,
    },
)


@pytest.mark.parametrize(
    ("utilities", "counts", "printed"),
    [
        (DEFAULT_UTILITIES, (24, 2, 0, 13), 0.25),
        (DEFAULT_UTILITIES, (26, 0, 0, 13), 0.283333),
        (DEFAULT_UTILITIES, (135, 15, 7, 112), 0.317658),
        (DEFAULT_UTILITIES, (57, 93, 20, 99), 0.088104),
        (Utilities(tp=0, fn=0.5, fp=1, tn=0.5), (2, 24, 0, 13), 0.141026),
        (Utilities(tp=0, fn=1, fp=0.5, tn=0.5), (2, 24, 0, 13), 0.615385),
    ],
)
def test_net_gain_is_the_papers(utilities, counts, printed):
    tp, fn, fp, tn = counts
    assert utilities.net_gain(tp=tp, fn=fn, fp=fp, tn=tn) == pytest.approx(printed, abs=5e-7)


@pytest.mark.parametrize(
    ("rejected", "printed"), [([[0, 3], [4, 2]], 0.00175439), ([[0, 4], [3, 0]], 0.0254386)]
)
def test_refined_net_gain_is_the_papers(rejected, printed):
    assert (TUMOUR.gains(["B", "M"]) * rejected).sum() / 114 == pytest.approx(printed, rel=1e-5)


def test_breaking_even_is_exactly_zero():
    assert DEFAULT_UTILITIES.net_gain(tp=5, fn=17, fp=5, tn=13) == 0


def test_cells_left_out_take_the_generic_values_and_classes_match_as_text():
    utilities = Utilities(1, 0.35, 0, 0.85, refined={("reject", 2, 1): 0.1})
    np.testing.assert_array_equal(utilities.gains([1, 2]), [[-0.65, 0.85], [0.1, -0.65]])
    np.testing.assert_array_equal(utilities.gains(["2", "1"]), [[-0.65, 0.1], [0.85, -0.65]])


@pytest.mark.parametrize("utilities", [DEFAULT_UTILITIES, TUMOUR])
def test_round_trips_through_json_and_text(utilities):
    stored = Utilities.from_dict(json.loads(json.dumps(utilities.to_dict())))
    assert {stored, Utilities.parse(str(utilities))} == {utilities}


def test_parse_forgives_case_order_and_spaces():
    assert Utilities.parse(" TN = .85; tp=1, Fn=0.35,fp=0, ") == DEFAULT_UTILITIES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tp=1.5,fn=0,fp=0,tn=0", "tp is 1.5; it must be a number from 0 to 1"),
        ("tp=nan,fn=0,fp=0,tn=0", "from 0 to 1"),
        ("tp=1,fn=0,fp=0", "No utility for tn"),
        ("tp=1,tp=1,fn=0,fp=0,tn=0", "given twice"),
        ("tp=1,fn=0,35,fp=0,tn=0", "Cannot read '35'"),
        ("tp=high,fn=0,fp=0,tn=0", "'high', not a number"),
        ("tp=1,fn=0,fp=0,tn=0,maybe:a:b=1", "not a refined outcome"),
    ],
)
def test_bad_text_names_its_fault(text, message):
    with pytest.raises(InputError, match=message):
        Utilities.parse(text)


def test_counts_that_cannot_be_valued_are_refused():
    with pytest.raises(InputError, match="at least one case"):
        DEFAULT_UTILITIES.net_gain(tp=0, fn=0, fp=0, tn=0)
    with pytest.raises(InputError, match="refined"):
        TUMOUR.net_gain(tp=1, fn=1, fp=1, tn=1)


def test_only_unusual_utilities_warn():
    assert DEFAULT_UTILITIES.warnings() == []
    assert len(Utilities(tp=0, fn=0.5, fp=1, tn=0.5).warnings()) == 3
    assert "equal" in Utilities(0.5, 0.5, 0.5, 0.5).warnings()[0]
