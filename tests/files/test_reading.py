import gzip
import hashlib
import io
import struct

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.errors import InputError, LimitError
from demur.files.cases import read_cases, read_labels
from demur.files.export import csv_lines
from demur.files.parquet import content_hash, from_parquet, to_parquet
from demur.files.reading import preview_dataset, read_dataset
from demur.files.samples import load_sample, sample_file
from demur.files.spec import ReadingSpec
from demur.settings import Settings

SETTINGS = Settings()
CLEAN = "when,size,town,label\n2024-01-31,1.5,Zürich,café\n2024-02-03,-1234.5,,tea\n"
FRAME = pd.read_csv(io.StringIO(CLEAN), parse_dates=["when"])
ARFF = (
    "% A note\n@relation r\n@attribute when string\n@attribute size integer\n"
    "@attribute town {Zürich}\n@attribute label {café,tea}\n@data\n"
    "2024-01-31,1.5,Zürich,café\n2024-02-03,-1234.5,?,tea\n%\n"
)
SEEDED = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def read(content, limits=SETTINGS, **options):
    content = content.encode() if isinstance(content, str) else content
    return read_dataset(content, ReadingSpec(**options), limits)


def saved(write):
    file = io.BytesIO()
    write(file, index=False)
    return file.getvalue()


FORMS = {
    "gzip": gzip.compress(CLEAN.encode()),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "byte-order mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "title and total": "Report\n\n" + CLEAN + ",,,\nTotal,3,,\n",
    "padding": CLEAN.replace(",", " , "),
    "day first": CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-03", "03/02/2024"),
    "month first": CLEAN.replace("2024-01-31", "1/31/24").replace("2024-02-03", "2/3/24"),
    "Excel": saved(FRAME.to_excel),
    "Parquet": saved(FRAME.to_parquet),
    "JSON Lines": FRAME.to_json(orient="records", lines=True, date_format="iso"),
    "ARFF": ARFF,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(form):
    dataset = read(FORMS[form]).dataset
    assert dataset.frame["size"].tolist() == [1.5, -1234.5]
    assert dataset.frame["when"][1] == pd.Timestamp("2024-02-03", tz="UTC")
    assert content_hash(dataset) == content_hash(read(CLEAN).dataset)
    assert content_hash(from_parquet(to_parquet(dataset))) == content_hash(dataset)


def test_the_content_hash_keeps_its_form():
    form = [
        b'["when", "ignored", null, "time", 2]\n\0\0',
        struct.pack("<2q", 1_706_659_200 * 10**6, 1_706_918_400 * 10**6),
        b'["size", "numeric", null, "number", 2]\n\0\0' + struct.pack("<2d", 1.5, -1234.5),
        '["town", "categorical", null, "text", 2]\n\0\1Zürich\0'.encode(),
        '["label", "label", null, "text", 2]\n\0\0café\0tea\0'.encode(),
    ]
    assert content_hash(read(CLEAN).dataset) == hashlib.sha256(b"".join(form)).hexdigest()
    assert (
        content_hash(load_sample("glass"))
        == "62fc0ce48e90c8e7850eeda0338d61455f5c31aa855ac5ccf5ab276860eff202"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("x,label\n", "no rows"),
        (ARFF.replace("?,tea", "5%,tea"), "value 5% not found.* line 9"),
        ("x,x,label\n1,2,a\n3,4,b\n", "named 'x'"),
        ("x,label\n1,a\n2,a\n", "only one class"),
        ("x,label\n1,a\n5,b\noops,a\n4,b\n", r"'x' holds 'oops' in row 3 \(line 4\)"),
        ("x,y,label\n1,2,a\n3,b\n4,5,b\n", "Line 3"),
        ('x,label\n1,a\n2,"b\n3,a\n', "Line 3 has a quotation mark"),
        ("x;label\n1,234;a\n2,500;b\n", '"decimal" option'),
        ("d,x,label\n01/02/2024,1,a\n03/04/2024,2,b\n", '"date order" option'),
        ('```\n{"x": 1, "label": "a"}\n```\n', "Line 1 is not one JSON object: [^:]*$"),
        ("p_a,p_b,label\n.5,.5,a\n.25,.25,b\n", "row 2.* sum to 0.5"),
        ("p_a,p_b,label\n2,-1,a\n0,3,b\n", '"scale" option to logits'),
        ("p_a,p_b,label\n60,40,a\n30,70,b\n", '"scale" option to percentages'),
    ],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("row", "scale"),
    [("0.750015,0.250005", "probabilities"), ("75,25", "percentages"), ("1.0986123,0", "logits")],
)
def test_outputs_become_probabilities(row, scale):
    reading = read(f"p_a,p_b,label\n{row},a\n{row},c\n", scale=scale)
    assert reading.dataset.frame["p_a"].tolist() == pytest.approx([0.75, 0.75])
    warnings = " ".join(reading.preview.warnings)
    assert "novel classes: 'c'" in warnings
    assert "no rows: 'b'" in warnings
    assert ("renormalised" in warnings) == (scale == "probabilities")


def test_labels_stay_as_typed_and_look_alikes_are_flagged():
    labels = ["null", "007", "7", "a", "a.", "hid", "hId", "UNKNOWN"]
    reading = read("x,label\n" + "".join(f"0.5,{label}\n" for label in labels))
    assert reading.dataset.labels.tolist() == labels
    assert "'007', '7', 'a', 'a.', 'hId', 'hid' look alike" in reading.preview.warnings[0]


@pytest.mark.parametrize("word", ["Лоду", "✅", "µm °C"])
def test_utf8_is_never_taken_for_another_encoding(word):
    assert read(f"x,label\n1.5,{word}\n2,b\n").dataset.labels[0] == word


def test_the_preview_counts_missing_distinct_and_repeated():
    preview = read("x,label\n1.5,a\n1.5,a\n?,b\n4,b\n").preview
    assert (preview.columns[0].missing, preview.columns[0].distinct) == (1, 2)
    assert (preview.repeated_rows, preview.classes) == (1, {"a": 2, "b": 2})


def test_a_faulty_table_still_shows_its_columns():
    preview = preview_dataset(CLEAN.encode(), ReadingSpec(label="kind"), SETTINGS)
    assert "no column 'kind'" in preview.problem
    assert [column.name for column in preview.columns] == list(FRAME)


@pytest.mark.parametrize(("name", "rows", "features"), [("glass", 214, 9), ("yeast", 1484, 8)])
def test_identifiers_are_found_with_or_without_a_header(name, rows, features):
    bare = read(sample_file(name).content.split(b"\n", 1)[1])
    assert bare.preview.label_guessed
    assert "'column_1' looks like an identifier" in " ".join(bare.preview.warnings)
    for dataset in (bare.dataset, load_sample(name)):
        assert (len(dataset), len(dataset.features)) == (rows, features)


def test_distinct_measurements_are_no_identifier():
    weights = np.random.default_rng(0).integers(10**4, 10**6, 50)
    text = "weight,label\n" + "".join(f"{w},{w % 2}\n" for w in weights)
    assert read(text).dataset.features == ["weight"]


def test_tumour_classes():
    assert load_sample("tumour").labels.value_counts().to_dict() == {"B": 357, "M": 212}


def test_cases_are_matched_by_name_from_any_source():
    dataset = read("p_a,p_b,x,label\n.5,.5,1,a\n.5,.5,2,b\n").dataset
    columns = dataset.columns[:-1]
    records = [{"x": 3, "p_b": 0.25, "id": "007", "p_a": 0.75}]
    for source in (pd.DataFrame(records), b"X,p_b,ID,p_a\n3,0.25,007,0.75\n"):
        cases = read_cases(source, columns, SETTINGS, outputs=dataset.outputs, id_column="id")
        assert cases.ids == ["007"]
        assert list(cases.frame.iloc[0].items()) == [("p_a", 0.75), ("p_b", 0.25), ("x", 3)]
    with pytest.raises(InputError, match="missing: 'x'"):
        read_cases(pd.DataFrame([{"p_a": 1, "p_b": 0}]), columns, SETTINGS)


def test_an_export_guards_formulas_and_reads_back_as_labels():
    pairs = [("=1+1", "+"), ("-x", "-1"), ("007", "@a")]
    text = "".join(csv_lines(["ID", "Label"], pairs))
    assert text.split()[1:] == ["'=1+1,+", "'-x,-1", "007,'@a"]
    assert read_labels(text.encode(), SETTINGS).pairs == pairs


LONG = pd.DataFrame({"x": ["a" * 30_000] * 100, "label": ["a", "b"] * 50})
WIDE_ARFF = "@relation r\n" + "".join(f"@attribute x{i} real\n" for i in range(500)) + "@data\n"
PACKED = {
    "gzip": gzip.compress(b"0,a\n" * 10**6),
    "Excel": saved(LONG.to_excel),
    "Parquet": saved(LONG.to_parquet),
    "ARFF": WIDE_ARFF + "{0 1}\n" * 1000,
}


@pytest.mark.parametrize("form", PACKED)
def test_a_small_file_that_unpacks_past_the_limit_is_refused(form):
    assert len(PACKED[form]) < 10**5
    with pytest.raises(LimitError, match="DEMUR_MAX_FILE_BYTES"):
        read(PACKED[form], Settings(max_file_bytes=10**6))


@pytest.mark.parametrize("limit", ["max_rows", "max_columns", "max_classes"])
def test_each_limit_names_its_setting(limit):
    with pytest.raises(InputError, match=f"DEMUR_{limit.upper()}"):
        read(CLEAN, Settings(**{limit: 1}))


@SEEDED
@given(
    st.lists(
        st.tuples(
            st.floats(allow_nan=False, allow_infinity=False), st.text('aé中,;" 0', max_size=5)
        ),
        min_size=2,
        max_size=7,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_is_written_is_read_back(rows, separator, encoding):
    labels = [f"c{text}c{n}" for n, (_, text) in enumerate(rows)]
    frame = pd.DataFrame({"x": [x for x, _ in rows], "label": labels})
    content = frame.to_csv(sep=separator, index=False).encode(encoding)
    dataset = read(content, decimal="point").dataset
    assert dataset.frame.to_dict("list") == frame.to_dict("list")


@SEEDED
@given(st.sampled_from(sorted(FORMS)), st.floats(0, 1), st.binary(min_size=1, max_size=4))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(form, where, damage):
    content = FORMS[form].encode() if isinstance(FORMS[form], str) else FORMS[form]
    at = int(where * len(content))
    try:
        dataset = read(content[:at] + damage + content[at + len(damage) :]).dataset
    except InputError:
        return
    assert dataset.labels.notna().all()
    assert dataset.features


def test_a_quoted_list_between_commas_does_not_make_thousands_of_other_numbers():
    content = b'codes,size,label\n"1,2",1.234,a\n"3,4",2.345,b\n'
    frame = read_dataset(content, ReadingSpec(), SETTINGS).dataset.frame
    assert frame["size"].tolist() == [1.234, 2.345]
