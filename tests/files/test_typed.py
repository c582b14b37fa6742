"""What Parquet, ARFF and Excel files can hold beyond plain numbers and texts."""

import io
from uuid import UUID

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from demur.dataset import frame_as_file
from demur.errors import LimitError
from demur.files.formats import read_table
from demur.files.reading import read_dataset
from demur.files.records import from_frame
from demur.files.spec import ReadingSpec
from demur.settings import Settings


def cells(content, **limits):
    table = read_table(content, ReadingSpec(), Settings(**limits), ["label"])
    return {name: column.to_pylist() for name, column in table.columns.items()}, table.warnings


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def test_a_uuid_is_read_and_binary_data_is_left_out_by_name():
    key = UUID(int=2**127 + 5)
    found, warnings = cells(parquet(key=pa.array([key.bytes], pa.uuid()), image=[b"\xff"], x=[1]))
    assert found == {"key": [str(key)], "x": ["1"]}
    assert warnings == ["Column 'image' holds binary data, so it is left out."]


def test_pandas_own_types_read_as_they_print():
    frame = pd.DataFrame(
        {
            "short": pd.to_timedelta([90, None], unit="s").as_unit("ms"),
            "long": pd.to_timedelta([90, 0.5], unit="s").as_unit("ns"),
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "band": pd.cut([1, 7], [0, 5, 10]),
            "span": pd.interval_range(0, 2),
            "account": [1e10, 123456789012345.0],
        }
    )
    right = {
        "short": ["90", ""],
        "long": ["90", "0.5"],
        "month": ["2024-01", "2024-02"],
        "band": ["(0, 5]", "(5, 10]"],
        "span": ["(0, 1]", "(1, 2]"],
        "account": ["10000000000", "123456789012345"],
    }
    assert cells(frame_as_file(frame))[0] == right
    assert {n: c.to_pylist() for n, c in from_frame(frame, Settings()).columns.items()} == right


@pytest.mark.parametrize("cell", [["x" * 10_000], [0.5] * 2_000])
def test_lists_count_toward_the_limit_as_they_will_be_once_unpacked(cell):
    content = parquet(packed=[cell] * 200)
    assert len(content) < 50_000
    with pytest.raises(LimitError, match="DEMUR_MAX_FILE_BYTES"):
        cells(content, max_file_bytes=10**6)


def test_arff_with_dates_weights_and_tabs():
    content = (
        "@relation\tr\n@attribute\t'day seen'\tdate\t\"dd-MM-yyyy HH:mm\"\n@attribute x\tinteger\n"
        "@attribute label {'a\tb', c}\n@data\n"
        "'01-02-2024 09:30'\t1.5\t'a\tb'\n?,\t2, c, {2.5}\n{0 '03-02-2024 00:00', 1 3, 2 c}, {4}\n"
    )
    reading = read_dataset(content.encode(), ReadingSpec(), Settings())
    frame = reading.dataset.frame
    assert frame["day seen"].dropna().dt.strftime("%b %d %H:%M").tolist() == [
        "Feb 01 09:30",
        "Feb 03 00:00",
    ]
    assert frame[["x", "label", "weight"]].to_numpy().tolist() == [
        [1.5, "a\tb", 1],
        [2, "c", 2.5],
        [3, "c", 4],
    ]
    assert reading.dataset.features == ["x"]
    assert "weights are in the column 'weight'" in reading.preview.warnings[0]


def test_excel_formulas_without_a_value_are_named_and_escapes_are_decoded():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["x", "note", "label"], [1, "one_x000D_\ntwo", "a"], ["=A2+1", "my_xray", "b"]):
        book.active.append(row)
    book.save(file)
    found, warnings = cells(file.getvalue())
    assert (found["x"], found["note"]) == (["1", ""], ["one\ntwo", "my_xray"])
    assert "The formulas in 'A3' have no stored value" in warnings[0]
