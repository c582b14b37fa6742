"""Cases as they arrive, from JSON or from a table, brought to the one form that is logged."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import pandas as pd

from demur.errors import InputError
from demur.files.cases import CaseTable, Source, read_cases
from demur.files.limits import check_columns
from demur.files.single import Value, read_case, same_inputs
from demur.files.spec import ReadingSpec
from demur.serving.live import Serving
from demur.serving.requests import CaseFileSpec, CaseSpec
from demur.serving.unkept import is_unkept
from demur.settings import Settings
from demur.specs.base import LONGEST_ID
from demur.values import as_text, plain, tidy
from demur.wording import quoted


class Case(NamedTuple):
    """Its fields are columns of the table of predictions."""

    case_id: str
    inputs: dict[str, Value]
    case_time: datetime | None
    stream: str | None
    upstream_version: str | None


def from_spec(serving: Serving, spec: CaseSpec, settings: Settings) -> Case:
    check_columns(len(spec.inputs), settings)
    try:
        inputs = read_case(spec.inputs, serving.model.inputs, serving.model.outputs, spec.scale)
    except InputError as error:
        raise InputError(f"Case {quoted(spec.id)}: {error}") from None
    check_columns(len(inputs), settings)  # A list counts for each of its values.
    stream = _stream(serving, spec.stream, inputs)
    return Case(spec.id, inputs, spec.time, stream, spec.upstream_version)


def read_table(
    serving: Serving, source: Source, spec: CaseFileSpec, reading: ReadingSpec, settings: Settings
) -> CaseTable:
    """Read a whole table, so that a fault in its last row is found before any is logged."""
    streams, times = ([name] if name else [] for name in (spec.stream, spec.time))
    table = read_cases(
        source,
        serving.model.inputs,
        settings,
        reading,
        outputs=serving.model.outputs,
        id_column=spec.id,
        texts=streams,
        times=times,
    )
    for name in (*streams, *times):
        if name not in table.extras:
            raise InputError(f"There is no column {quoted(name)}.")
    _check_length(max(table.ids or [""], key=len), "id")
    return table


def from_table(
    serving: Serving, table: CaseTable, spec: CaseFileSpec, size: int
) -> Iterator[list[Case]]:
    ids = table.ids or []
    for start in range(0, len(ids), size):
        rows = slice(start, start + size)
        columns = {name: _values(column.iloc[rows]) for name, column in table.frame.items()}
        columns |= {name: cells[rows].to_pylist() for name, cells in table.others.items()}
        times, streams = (
            _values(table.extras[name].iloc[rows]) if name else [None] * len(ids[rows])
            for name in (spec.time, spec.stream)
        )
        cases = []
        for case_id, time, stream, *values in zip(
            ids[rows], times, streams, *columns.values(), strict=True
        ):
            inputs = dict(zip(map(str, columns), values, strict=True))
            stream = _stream(serving, stream, inputs)
            cases.append(Case(case_id, inputs, time, stream, spec.upstream_version))
        yield cases


def is_repeat(serving: Serving, one: Case, other: Case) -> bool:
    """A retry may carry a later time, so times are not compared."""
    pairs = ((one.stream, other.stream), (one.upstream_version, other.upstream_version))
    if any(first and second and first != second for first, second in pairs):
        return False
    if one.inputs is None:  # The stored ones have expired.
        return True
    first = one.inputs
    # A column that the model reads is always logged, unless it was not kept at the time.
    lost = {column.name for column in serving.model.inputs}.difference(first)
    second = {name: cell for name, cell in other.inputs.items() if name not in lost}
    if serving.unkept:
        first, second = (
            {name: cell for name, cell in each.items() if not is_unkept(name, serving.unkept)}
            for each in (first, second)
        )
    return same_inputs(first, second, serving.model.inputs)


def _values(column: pd.Series) -> list[object]:
    return column.astype(object).where(column.notna(), None).tolist()


def _stream(serving: Serving, given: str | None, inputs: dict[str, Value]) -> str | None:
    """Under a model that votes, cases that name no stream make up one together, as in a run."""
    if given is None and serving.model.voting:
        wanted = (serving.stream_column or "").casefold()
        found = (value for name, value in inputs.items() if wanted and name.casefold() == wanted)
        given = tidy(as_text(next(found, None)))
    _check_length(given or "", "stream")
    return given and plain(given)


def _check_length(text: str, noun: str) -> None:
    if len(text) > LONGEST_ID:
        raise InputError(f"The {noun} {quoted(text)} is longer than {LONGEST_ID} characters.")
