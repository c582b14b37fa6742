import json

import pytest

from demur import evaluate
from demur.errors import InputError
from tests.experiment.tables import features, run

DATASET = features()
FRAME = DATASET.frame[["x", "y", "colour", "label"]]


def test_a_frame_and_a_file_give_a_runs_report(tmp_path):
    options = {"gate": "threshold", "folds": 3, "protocol": "nested", "withhold": "c"}
    expected = run(DATASET, **options).report.model_dump(mode="json")
    FRAME.to_csv(tmp_path / "table.csv", index=False)
    for table in (FRAME, str(tmp_path / "table.csv")):
        report = evaluate(table, label="label", **options)
        assert json.loads(json.dumps(report, allow_nan=False)) == report
        for figure in ("net_gain", "counts", "novelty"):
            assert report[figure] == expected[figure]


def test_columns_may_be_numbered_and_labels_whole_numbers():
    frame = FRAME.assign(label=FRAME["label"].factorize()[0]).set_axis(range(4), axis="columns")
    assert evaluate(frame, gate="none")["confusion"]["classes"] == ["0", "1", "2"]


def test_a_column_of_mixed_types_is_read_as_text():
    mixed = FRAME.assign(mixed=[(1, "a", "b")[row % 3] for row in range(len(FRAME))])
    assert evaluate(mixed, gate="none") == evaluate(mixed.astype({"mixed": "str"}), gate="none")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"label": "kind"}, "kind"),
        ({"gait": "none"}, "gait"),
        ({"utilities": "label"}, "Utilities"),
    ],
)
def test_a_refusal_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(FRAME, **options)
