import json

import pandas as pd
import pytest
from click.testing import CliRunner

from demur.cli.paper import paper
from demur.experiment.paper import (
    ACCURACY,
    GAINS,
    TUMOUR_UTILITIES,
    paper_splits,
    run_study,
    simulate_type_4,
)
from demur.method.splits import Role


def test_the_tumour_utilities_give_the_papers_figure():
    gains = TUMOUR_UTILITIES.gains(["B", "M"])
    assert (gains * [[0, 3], [4, 2]]).sum() / 114 == pytest.approx(0.00175439, rel=1e-5)


def test_type_4_is_the_first_of_type_1_averaged_with_the_first_of_each_other():
    glass = pd.DataFrame({"RI": [10.0, 2, 50, 70, 4], "type": ["2", "1", "1", "2", "7"]})
    assert simulate_type_4(glass, "type", ["RI"])["RI"].tolist() == [6, 3]
    assert simulate_type_4(glass.tail(2), "type", ["RI"]).empty


def test_the_refit_keeps_the_test_rows_and_seals_training_rows():
    whole, held_out = paper_splits(214, 39, seed=0)
    roles = (Role.TRAINING, Role.TEST, Role.HELD_OUT)
    assert [len(whole.rows(role)) for role in roles] == [175, 39, 0]
    assert [len(held_out.rows(role)) for role in roles] == [136, 39, 39]
    assert whole.rows(Role.TEST).tolist() == held_out.rows(Role.TEST).tolist()


@pytest.fixture(scope="module")
def printed():
    """The command's JSON and its table, from one run of each study."""
    results = {}

    def once(name, dataset, splits):
        if name not in results:
            results[name] = run_study(name, dataset, splits)
        return results[name]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("demur.experiment.paper.run_study", once)
        return [CliRunner().invoke(paper, f"--splits 3 {flag}").stdout for flag in ("--json", "")]


def test_the_published_gains_recur_in_sample_and_shrink_on_sealed_rows(printed):
    studies = json.loads(printed[0])["studies"]
    sizes = [(study["training_rows"], study["test_rows"]) for study in studies]
    assert sizes == [(175, 39), (1215, 269), (455, 114), (455, 114)]
    searched, four = (study["figures"][0]["in_sample"] for study in studies[2:])
    assert four["mean"] == pytest.approx(106 / 114, abs=0.03)
    assert searched["low"] > four["high"]
    for study in studies[:2]:
        figures = {row["figure"]: row for row in study["figures"]}
        for row in (figures[ACCURACY], figures[GAINS["bayes"]]):
            assert row["in_sample"]["mean"] == pytest.approx(row["published"], abs=0.1)
        gain = figures[GAINS["bayes"]]
        assert gain["held_out"]["mean"] < gain["refit_in_sample"]["mean"] / 2


def test_the_table_marks_the_in_sample_figures(printed):
    text = printed[1]
    assert all(words in text for words in ("Published", "In-sample", "Held-out", "0.318", "Type 4"))
