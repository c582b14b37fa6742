import json

import pytest
from click.testing import CliRunner

from demur.cli.main import main

TABLE = "id,size,town,kind\n1,1.5,Oslo,a\n2,,Bern,b\n3,4,Oslo,\x1b[2J\n"


@pytest.fixture
def inspect(tmp_path):
    def run(text, *flags):
        (tmp_path / "table.csv").write_text(text)
        return CliRunner().invoke(main, ["inspect", str(tmp_path / "table.csv"), *flags])

    return run


def test_json_holds_the_promised_keys(inspect):
    shown = json.loads(inspect(TABLE, "--label", "4", "--ignore", "town", "--json").stdout)
    assert (shown["rows"], shown["label"]) == (3, "kind")
    assert shown["classes"] == {"a": 1, "b": 1, "\x1b[2J": 1}
    assert [(c["name"], c["kind"], c["missing"]) for c in shown["columns"]] == [
        ("id", "identifier", 0),
        ("size", "numeric", 1),
        ("town", "ignored", 0),
        ("kind", "label", 0),
    ]
    assert any("'id' looks like an identifier" in warning for warning in shown["warnings"])


def test_the_report_is_plain_text(inspect):
    output = inspect(TABLE).stdout
    assert "table.csv: 3 rows, 4 columns (text, utf-8, separator: comma" in output
    assert "1.5 to 4" in output
    assert "\x1b[2J" not in output


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (TABLE + "4,oops,Bern,a\n", ["--json"], "'size' holds 'oops' in row 4"),
        (TABLE, ["--label", "nope"], "no column 'nope'"),
        (TABLE, ["--encoding", "nope"], "not a known text encoding"),
        ("", [], "empty"),
    ],
)
def test_a_refusal_goes_to_standard_error(inspect, text, flags, message):
    result = inspect(text, *flags)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
