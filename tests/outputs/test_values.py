"""One rule says when two values are the same."""

import numpy as np
import pandas as pd
import pytest

from demur import HistogramNB, Utilities, evaluate
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.settings import Settings
from demur.values import Spellings, as_text, spellings_of
from tests.support.data import blobs


@pytest.mark.parametrize(
    ("known", "value", "match"),
    [
        (["6", "7"], "6.0", "6"),
        (["6.0", "7.0"], 6, "6.0"),
        (["True", "False"], "TRUE", "True"),
        (["0", "1"], True, "1"),
        (["10000000000"], 1e10, "10000000000"),
        (["1e+10"], "10000000000", "1e+10"),
        (["7", "8"], "007", "7"),
        (["7", "007"], "007", "007"),
        (["7", "007"], "7.0", "7"),
        (["7", "007"], "07", None),
        (["oak"], " OAK", "oak"),
        (["hid", "hId"], "hId", "hId"),
        (["hid", "hId"], "HID", None),
        (["1.1", "1.10"], "1.10", "1.10"),
        (["6"], "6.5", None),
        (["9007199254740993"], "9007199254740992", None),
    ],
)
def test_a_value_matches_by_any_spelling_that_leaves_no_doubt(known, value, match):
    assert Spellings(known).match(value) == match


def test_an_id_is_looked_for_as_any_program_may_have_logged_it():
    assert spellings_of("12000000000.0") == ["12000000000.0", "12000000000", "1.2e+10"]
    assert spellings_of("007") == ["007"]
    assert [as_text(value) for value in (1e15, 2.5, np.nan)] == ["1000000000000000", "2.5", ""]


def test_an_upload_merges_a_programs_spellings_and_keeps_a_persons():
    rows = "6,a,TRUE\n6.0,A,True\n007,a,False\n7,A,False\n" * 3
    spec = ReadingSpec(categorical=["ward", "note"])
    frame = read_dataset(f"ward,note,label\n{rows}".encode(), spec, Settings()).dataset.frame
    assert frame[:4].to_numpy().T.tolist() == [
        ["6", "6", "007", "7"],
        ["a", "A", "a", "A"],
        ["True", "True", "False", "False"],
    ]


def test_the_library_matches_categories_in_the_same_way():
    model = HistogramNB().fit(pd.DataFrame({"ward": ["3", "east"] * 5}), [0, 1] * 5)
    assert model.predict(pd.DataFrame({"ward": ["EAST", "3.0", 3.0]})).tolist() == [1, 0, 0]


def test_options_and_profiles_name_classes_in_any_spelling():
    table = blobs(120, classes=("0.0", "1.0", "2.0"))
    utilities = Utilities(tp=1, fn=0.5, fp=0, tn=0.9, refined={("accept", "0", "1"): 0.25})
    assert utilities.table(["0.0", "1.0"])[0, 0, 1] == 0.25
    report = evaluate(
        table, utilities, gate="none", withhold="2", class_priors="0=1,1=2", costs="0:1=3"
    )
    assert report["novelty"]
    assert not [warning for warning in report["warnings"] if "lacks" in warning]
