"""Prediction files and label files."""

import gzip
import io

import arff
import pandas as pd
import pytest

from demur.dataset import Column
from demur.errors import InputError
from demur.files.cases import read_cases, read_labels
from demur.settings import Settings

SETTINGS = Settings()
COLUMNS = [Column("size", "numeric"), Column("town", "categorical")]
FRAME = pd.DataFrame(
    {
        "town": ["Zürich", None],
        "id": ["007", "8"],
        "label": ["null", "01"],
        "time": ["2024-01-31 13:05:00", None],
        "size": [None, 1.5],
    }
)


def saved(write):
    file = io.BytesIO()
    write(file, index=False)
    return file.getvalue()


def as_arff(frame):
    attributes = [(name, "REAL" if name == "size" else "STRING") for name in frame]
    data = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return arff.dumps({"relation": "r", "attributes": attributes, "data": data}).encode()


FORMS = {
    "CSV": saved(FRAME.to_csv),
    "Excel": saved(FRAME.to_excel),
    "Parquet": saved(FRAME.to_parquet),
    "ARFF": as_arff(FRAME),
    "JSON Lines": FRAME.to_json(orient="records", lines=True).encode(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_format_gives_cases_and_labels(form, pack):
    content = pack(FORMS[form])
    cases = read_cases(
        content, COLUMNS, SETTINGS, id_column="id", texts=["label", "absent"], times=["time"]
    )
    assert cases.ids == ["007", "8"]
    pd.testing.assert_frame_equal(cases.frame, FRAME[["size", "town"]])
    assert list(cases.extras) == ["label", "time"]
    assert cases.extras["label"].tolist() == ["null", "01"]
    assert cases.extras["time"].tolist() == [pd.Timestamp("2024-01-31 13:05", tz="UTC"), pd.NaT]
    assert cases.others == {}
    assert read_labels(content, SETTINGS).pairs == [("007", "null"), ("8", "01")]


@pytest.mark.parametrize(
    ("time", "message"),
    [("soon", "'soon' in row 1 .* not a date"), ("01/02/2024", '"date order" option')],
)
def test_a_doubtful_time_is_refused(time, message):
    with pytest.raises(InputError, match=message):
        read_cases(f"size,town,time\n1,a,{time}\n".encode(), COLUMNS, SETTINGS, times=["time"])


def test_a_totals_row_is_no_case_but_an_empty_case_is():
    columns = [Column("x", "numeric"), Column("y", "numeric")]
    content = b"id,x,y\nc1,1,2\nc2,,\nTotal,1,2\n"
    assert read_cases(content, columns, SETTINGS, id_column="id").ids == ["c1", "c2"]


def test_other_columns_keep_their_text_but_lose_a_decimal_comma():
    cases = read_cases(b"size;town;cost;code\n1,5;a;2,25;007\n", COLUMNS, SETTINGS)
    others = {name: cells.to_pylist() for name, cells in cases.others.items()}
    assert others == {"cost": ["2.25"], "code": ["007"]}
