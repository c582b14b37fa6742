"""Files as people save them."""

import csv
import gzip
import io
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.errors import InputError, LimitError
from demur.files.formats import read_table
from demur.files.parquet import content_hash
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.settings import Settings

SETTINGS = Settings()
HEADER = "BMI,y,label\n"
# More rows than the search for the header looks at.
BODY = "".join(f"{n * n % 17}.5,{n % 5},{'aé'[n % 2]}\n" for n in range(250))
CLEAN = HEADER + BODY * 2


def read(content, limits=SETTINGS, **options):
    content = content.encode() if isinstance(content, str) else content
    return read_dataset(content, ReadingSpec(**options), limits)


def sheet(*rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


FORMS = {
    "European Excel": ("sep=;\n" + CLEAN.replace(",", ";").replace(".", ",")).encode("cp1252"),
    "UTF-32": CLEAN.encode("utf-32"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line feed": CLEAN.strip(),
    "joined files": ("\ufeff" + HEADER + BODY) * 2,
    "runs of spaces": " " + CLEAN.replace(",", " \t ").replace("\n", "  \n "),
    "padding before quotes": CLEAN.replace(",a\n", ',  "a" \n'),
    "empty columns": ",Report,,,,\n" + "," + CLEAN.replace(",", ",,").replace("\n", "\n,"),
    "spare separators": HEADER + BODY + BODY.replace("a\n", "a,,\n", 3),
    "comments": HEADER + BODY + "# one, two\n\n  \n,,\n" + BODY + "End of report\n",
    "filled-out footer": CLEAN + "Total,9,500\n,,\nSource: a survey,,\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(form):
    assert content_hash(read(FORMS[form]).dataset) == content_hash(read(CLEAN).dataset)


def test_any_character_can_separate():
    assert read(CLEAN.replace(",", "§"), separator="§").preview.classes == {"a": 250, "é": 250}


def test_a_sheet_with_a_title_a_margin_and_a_footer():
    rows = [[None, "x", "y", "label"], [None, 1.5, 2, "a"], [], [None, 2.5, 3, "b"]]
    frame = read(sheet(["Report"], *rows, [None, "Total", 5], ["Source: a survey"])).dataset.frame
    assert frame.to_dict("list") == {"x": [1.5, 2.5], "y": [2, 3], "label": ["a", "b"]}


def test_formatting_far_to_the_right_of_a_table_is_no_part_of_it():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for line, row in enumerate([["x", "label"], *[[0, "a"], [1.5, "b"]] * 10], 1):
        book.active.append(row)
        book.active.cell(line, 16_384).number_format = "0.00"
    book.save(file)
    frame = read(file.getvalue(), Settings(max_file_bytes=10**6)).dataset.frame
    assert frame.to_dict("list") == {"x": [0, 1.5] * 10, "label": ["a", "b"] * 10}


def test_a_class_named_total_is_no_totals_row():
    assert read("label,x\ntotal,1.5\npartial,2\ntotal,3\n").preview.classes["total"] == 2


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,a\n", "Line 252, which starts with '1', has 2 cells"),
        ("1,2,3,a\n", "Line 252, which starts with '1', has 4 cells"),
        ("oops\n", "Line 252, which starts with 'oops', has 1 cell"),
        ('"1,2,a\n', "Line 252 has a quotation mark"),
        ('1,2,"a\n', "Line 252 has a quotation mark"),
        ('1, 2, "a\n', "Line 252 has a quotation mark"),
        ('\n1,2,"a\n\nb"\noops,2,a\n', r"'oops' in row 252 \(line 256\)"),
        ("1,2,a\0\n", "NUL character in row 251"),
    ],
)
@pytest.mark.parametrize("longest_cell", [2**22, 500])
def test_a_broken_row_is_named_by_its_line(row, message, longest_cell, request):
    request.addfinalizer(partial(csv.field_size_limit, csv.field_size_limit(longest_cell)))
    with pytest.raises(InputError, match=message):
        read(HEADER + BODY + row + BODY)


def test_rows_lost_between_stray_quotes_are_pointed_out():
    warnings = read(HEADER + BODY + '1,2,"a\n' + BODY + '1,2,a"\n').preview.warnings
    assert "line 252. If rows are missing" in warnings[0]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.lists(st.text('a,;" \n', max_size=4), min_size=2, max_size=2), max_size=6),
    st.sampled_from(["comma", "semicolon", "tab"]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_cells_and_lines_are_those_written(rows, separator, ending):
    delimiter = {"comma": ",", "semicolon": ";", "tab": "\t"}[separator]
    file, lines = io.StringIO(), []
    writer = csv.writer(file, delimiter=delimiter, lineterminator=ending)
    rows = [["1", "b", "c"], *(["2", *row] for row in rows)]
    for row in [["x", "y", "z"], *rows]:
        lines.append(file.getvalue().count("\n") + 1)
        writer.writerow(row)
    spec = ReadingSpec(separator=separator, header=1)
    table = read_table(file.getvalue().encode(), spec, SETTINGS, [])
    assert table.lines.tolist() == lines[1:]
    for position, cells in enumerate(table.columns.values()):
        assert cells.to_pylist() == [row[position].strip() for row in rows]


@pytest.mark.parametrize(
    "content", [np.random.default_rng(0).bytes(999), CLEAN.encode("utf-16-le")]
)
def test_what_is_not_text_is_called_so(content):
    with pytest.raises(InputError, match=r'not text.*"encoding" option'):
        read(content)


def test_another_encoding_is_warned_of_and_can_be_named():
    content = "x,label\n1.5,да\n2,нет\n".encode("cp1251")
    assert "read as cp1252" in read(content).preview.warnings[0]
    assert read(content, encoding="cp1251").dataset.labels.tolist() == ["да", "нет"]


@pytest.mark.parametrize(
    ("text", "value"),
    [("1,234.5", 1234.5), ("1 234,5", 1234.5), ("12,34,567", 1234567), ("7.5 %", 0.075)],
)
def test_number_spellings(text, value):
    assert read(f'x,label\n"{text}",a\n2,b\n').dataset.frame["x"].tolist() == [value, 2]


@pytest.mark.parametrize(
    ("cell", "marker"), [("-999.0", "-999"), ("-999", "-999.00"), ("-9,90", "-9,9")]
)
def test_a_number_that_marks_missing_cells_does_so_in_any_spelling(cell, marker):
    frame = read(f"x;label\n{cell};a\n2;b\n", missing=["unknown", marker]).dataset.frame
    assert frame["x"].fillna(0).tolist() == [0, 2]


def test_points_in_a_sheet_with_decimal_commas_are_not_guessed_at():
    content = sheet(["x", "y", "label"], ["9.271", "1,5", "a"], ["1.234", "2,5", "b"])
    with pytest.raises(InputError, match=r"9\.271 or 9271"):
        read(content)
    assert read(content, decimal="comma").dataset.frame["x"].tolist() == [9271, 1234]


@pytest.mark.parametrize(
    "text",
    [
        "31.1.2024",
        "31-Jan-24",
        "31JAN2024",
        "January 31st, 2024",
        "Wednesday, 31 January 2024",
        "Wed Jan 31 00:00:00 2024",
        "2024-01-31 00:00:00,000",
        "2024-01-31T01:00:00+01:00",
    ],
)
def test_date_spellings(text):
    frame = read(f'd,x,label\n"{text}",1.5,a\n"{text}",2,b\n').dataset.frame
    assert frame["d"][0] == pd.Timestamp("2024-01-31", tz="UTC")


@pytest.mark.parametrize(
    ("name", "start", "warned"),
    [("signed", 45_300, True), ("birth date", 18_000, True), ("salary", 30_000, False)],
)
def test_a_spreadsheets_day_numbers_are_warned_of(name, start, warned):
    text = f"{name},label\n" + "".join(f"{start + 9 * n},{n % 2}\n" for n in range(40))
    assert ("spreadsheet's dates" in " ".join(read(text).preview.warnings)) == warned


def test_the_index_of_a_sampled_frame_is_no_feature():
    sample = pd.read_csv(io.StringIO(CLEAN)).sample(60, random_state=0)
    for frame in (sample, pd.read_csv(io.StringIO(sample.to_csv()))):
        assert read(frame.to_csv()).dataset.features == ["BMI", "y"]


def test_a_stray_word_is_refused_among_numbers_that_count_up():
    text = "x,y,label\n" + "".join(f"{n},0.5,{n % 2}\n" for n in range(40))
    with pytest.raises(InputError, match="'x' holds 'oops' in row 10"):
        read(text.replace("\n9,", "\noops,"))


def test_sparse_records_are_refused_before_they_are_filled_out():
    record = ", ".join(f'"x{n}": 1' for n in range(500))
    with pytest.raises(LimitError, match="DEMUR_MAX_FILE_BYTES"):
        read(f"{{{record}}}\nnever reached\n" + "{}\n" * 1000, Settings(max_file_bytes=10**6))


def test_a_sparse_sheet_counts_the_cells_between_its_values():
    content = sheet(*({1: n % 2, 2000: 1.5} for n in range(63)))
    with pytest.raises(LimitError, match="DEMUR_MAX_FILE_BYTES"):
        read(content, Settings(max_file_bytes=10**6))


def test_too_many_gzipped_rows_are_refused_before_the_end_is_reached():
    with pytest.raises(LimitError, match="DEMUR_MAX_ROWS"):
        read(gzip.compress(b"1,a\n" * 10**6)[:-9], Settings(max_rows=1000))


def test_an_endless_line_is_refused():
    with pytest.raises(LimitError, match="one row on each line"):
        read(gzip.compress(b"1," * 2**21))


@pytest.mark.parametrize("content", ["", "\ufeff"])
def test_an_empty_file_gets_one_message(content, caplog):
    with pytest.raises(InputError, match="The file is empty"):
        read(content)
    assert not caplog.records
