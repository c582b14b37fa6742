"""Cells of text as numbers, dates or categories."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from demur.errors import InputError
from demur.files.spec import ReadingSpec
from demur.files.table import Table
from demur.values import tidy
from demur.wording import option, quoted

BLANKS = ["", "?"]
"""What marks a missing cell in any column but the label."""

MARKERS = {"na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "--", "–", "."}
"""What also marks one among numbers and dates, where it cannot be a category."""


def _number_pattern(mark: str, group: str) -> str:
    lakhs, thousands = rf"[{group}][0-9]{{2}}", rf"[{group} '’\xa0{chr(0x202F)}][0-9]{{3}}"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{lakhs})*(?:{thousands})+)"
    digits = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    money = r"(?:[ \xa0]?[$€£¥][ \xa0]?)?"
    return rf"^[-+−]?{money}[-−]?{digits}(?:[eE][-+−]?[0-9]+|[ \xa0]?%|{money})$"


_NUMBER = {"point": _number_pattern(".", ","), "comma": _number_pattern(",", ".")}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th)?"
_YEAR = r"(?:[0-9]{4}|[0-9]{2})"
_TIME = r"(?:(?:,? +|T)[0-9]{1,2}:[0-9]{2}[0-9:.,]* ?(?:[ap]m)? ?(?:Z|UTC|GMT|[-+][0-9:]{2,5})?)?"
_DAY_AND_MONTH = rf"^(?P<a>[0-9]{{1,2}})[-/.](?P<b>[0-9]{{1,2}})[-/.](?P<year>{_YEAR})"
_DATE = (
    rf"(?i)^(?:[0-9]{{4}}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,2}}|{_DAY_AND_MONTH[1:]}"
    rf"|{_WEEKDAY}{_DAY}[- ]?{_MONTH},?[- ]?{_YEAR}"
    rf"|{_WEEKDAY}{_MONTH} +{_DAY},? (?:[0-9:]{{8}} )?[0-9]{{4}}){_TIME}$"
)
_PATTERNS = {mark: re.compile(pattern) for mark, pattern in _NUMBER.items()}
_VALUES = [*_PATTERNS.values(), re.compile(_DATE)]


def is_value(text: str) -> bool:
    """Whether a cell could be a number or a date."""
    return any(pattern.match(text) for pattern in _VALUES)


def is_missing(text: str) -> bool:
    return text in BLANKS or text.lower() in MARKERS


def decimal_mark(table: Table, spec: ReadingSpec) -> str | None:
    """The decimal mark of a number such as 1,234, when the options or other numbers give one.

    It is "mixed" for a sheet that has decimal commas in text cells: there, 1.234 may be such a text
    or a true number.
    """
    if spec.decimal or table.layout.format not in ("text", "Excel"):
        return spec.decimal or "point"
    seen = set()
    for cells in table.columns.values():
        for text in set(cells[:100].to_pylist()):
            marks = [mark for mark, pattern in _PATTERNS.items() if pattern.match(text)]
            # Between commas, "1,2" may be a list, so it cannot make thousands of 1.234.
            if table.layout.separator == "comma" and "." in text and "point" in marks:
                marks = ["point"]
            seen.update(marks if len(marks) == 1 else [])
    if table.layout.format == "Excel" and "comma" in seen:
        return "mixed"
    return seen.pop() if len(seen) == 1 else None


@dataclass(frozen=True)
class Parsed:
    """A column's values, NaN or NaT where a cell is missing or is a stray that does not fit."""

    values: pd.Series
    strays: NDArray[np.bool_]


@dataclass(frozen=True)
class Cells:
    """One column of a table, which can be read in several ways."""

    table: Table
    name: str
    spec: ReadingSpec
    decimal: str | None

    @property
    def raw(self) -> pa.ChunkedArray:
        return self.table.columns[self.name]

    @cached_property
    def _encoded(self) -> tuple[pa.Array, NDArray[np.int32]]:
        """The distinct texts, and each row's place among them. Each is then parsed only once."""
        encoded = self.raw.combine_chunks().dictionary_encode()
        return pc.utf8_trim_whitespace(encoded.dictionary), encoded.indices.to_numpy()

    @cached_property
    def _absent(self) -> NDArray[np.bool_]:
        """Which distinct texts mark a missing number or date."""
        markers = [*BLANKS, *MARKERS, *(marker.strip().lower() for marker in self.spec.missing)]
        return _flags(pc.is_in(pc.utf8_lower(self._encoded[0]), pa.array(markers)))

    def text(self, missing: list[str] = BLANKS) -> "pd.Series[str]":
        """The cells as typed, with `missing` and the user's own markers as missing values."""
        distinct, codes = self._encoded
        if not pc.all(pc.string_is_ascii(distinct)).as_py():
            distinct = pa.array(map(tidy, distinct.to_pylist()), pa.string())
        markers = pa.array([*missing, *map(tidy, self.spec.missing)], pa.string())
        distinct = pc.if_else(pc.is_in(distinct, markers), None, distinct)
        return pd.Series(distinct.take(codes), dtype="str")

    def numbers_or_text(self) -> pd.Series:
        """A few stray words among fractions are missing here, and refused by whoever uses them."""
        with suppress(InputError):
            values, strays = self.numbers.values, self.numbers.strays
            if not strays.any() or (strays.mean() <= 0.1 and (values % 1 > 0).any()):
                return values
        return self.text(missing=[""])

    @cached_property
    def numbers(self) -> Parsed:
        """A marker of the user's that is a number is missing in any spelling, as -999.0 is."""
        parsed = self._as_numbers()
        if not self.spec.missing:
            return parsed
        markers = pa.array(map(tidy, self.spec.missing), pa.string())
        marked = _parse_numbers(markers, "comma" if self.decimal == "comma" else "point")
        return Parsed(parsed.values.mask(parsed.values.isin(marked)), parsed.strays)

    def _as_numbers(self) -> Parsed:
        if (plain := self._plain_numbers()) is not None:
            return Parsed(pd.Series(plain, copy=False), np.zeros(len(plain), bool))
        distinct, codes = self._encoded
        marks = [self.spec.decimal] if self.spec.decimal else list(_NUMBER)
        readings = {mark: _parse_numbers(distinct, mark) for mark in marks}
        for reading in readings.values():
            reading[self._absent] = np.nan
        counts = {mark: np.isfinite(reading).sum() for mark, reading in readings.items()}
        mark = max(marks, key=lambda mark: (counts[mark], mark == self.decimal))
        values = readings[mark]
        if len(set(counts.values())) < len(marks) and self.decimal not in _NUMBER:
            self._check_one_meaning(readings["point"], readings["comma"])
        return Parsed(pd.Series(values[codes]), (np.isnan(values) & ~self._absent)[codes])

    @property
    def _points_may_group(self) -> bool:
        """Whether the file gives reason to think that 1.234 might be over a thousand."""
        if self.decimal:
            return self.decimal != "point"
        return self.table.layout.separator == "semicolon"

    def _plain_numbers(self) -> NDArray[np.float64] | None:
        """The usual column, of nothing but numbers as programs write them, in one fast pass."""
        if self._points_may_group:
            return None
        blank = pc.is_in(self.raw, pa.array([*BLANKS, *self.spec.missing]))
        try:
            self.raw[:1].filter(pc.invert(blank[:1])).cast(pa.float64())  # Text fails early.
            values = pc.if_else(blank, None, self.raw).cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            return None
        return None if np.isinf(values).any() else values + 0.0  # Adding 0 turns -0 into 0.

    def _check_one_meaning(self, point: NDArray[np.float64], comma: NDArray[np.float64]) -> None:
        distinct, codes = self._encoded
        doubtful = np.isfinite(point) & np.isfinite(comma) & (point != comma)
        if not self._points_may_group:
            doubtful &= _flags(pc.match_substring(distinct, ","))
        if doubtful.any():
            row = int(doubtful[codes].argmax())
            raise InputError(
                f"{self.holds(row)}, which may mean {point[codes[row]]:g} or "
                f"{comma[codes[row]]:g}. Set {option('decimal')} to point or comma."
            )

    @cached_property
    def looks_like_dates(self) -> bool:
        distinct, codes = self._encoded
        dated = _flags(pc.match_substring_regex(distinct, _DATE))
        return bool(dated[codes].sum() > 0.8 * (~self._absent)[codes].sum())

    @cached_property
    def dates(self) -> Parsed:
        """UTC timestamps. A time without a zone is taken as UTC."""
        distinct, codes = self._encoded
        texts = pc.if_else(pc.match_substring_regex(distinct, _DATE), distinct, None)
        order = r"\3-\2-\1" if self._day_first(texts) else r"\3-\1-\2"
        # Two-digit years are those of 1969 to 2068, as in POSIX.
        for years, century in (("69|[7-9][0-9]", "19"), ("[0-9]{2}", "20")):
            short = rf"^([0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.])({years})\b"
            texts = pc.replace_substring_regex(texts, short, rf"\1{century}\2")
        texts = pc.replace_substring_regex(texts, _DAY_AND_MONTH, order)
        no_month = pc.match_substring_regex(texts, r"^[0-9]{4}[-/.](1[3-9]|[2-9][0-9])")
        series = pd.Series(pc.if_else(no_month, None, texts), dtype="str")
        times = pd.to_datetime(series, format="mixed", utc=True, errors="coerce").dt.as_unit("us")
        strays = times.isna().to_numpy() & ~self._absent
        return Parsed(times.mask(self._absent).take(codes).reset_index(drop=True), strays[codes])

    def _day_first(self, texts: pa.Array) -> bool:
        if self.spec.date_order:
            return self.spec.date_order == "day-first"
        parts = pc.extract_regex(texts, _DAY_AND_MONTH)
        first, second = (
            pc.struct_field(parts, part).cast(pa.int8()).fill_null(0).to_numpy() for part in "ab"
        )
        if (first != second).any() and max(first.max(), second.max()) <= 12:
            row = int((first != second)[self._encoded[1]].argmax())
            raise InputError(
                f"{self.holds(row)}, and no date in it shows whether the day or the month comes "
                f"first. Set {option('date order')} to day-first or month-first."
            )
        return bool((first > 12).sum() >= (second > 12).sum())

    def holds(self, row: int) -> str:
        """The start of a message about one cell."""
        text = quoted(self.raw[row].as_py())
        return f"Column {quoted(self.name)} holds {text} in {self.table.place(row)}"

    def whole(self, parsed: Parsed, noun: str, advice: str) -> pd.Series:
        """The parsed values, or a refusal that names the first cell that does not fit."""
        if count := int(parsed.strays.sum()):
            others = f" (nor are {count - 1:,} more of its cells)" if count > 1 else ""
            cell = self.holds(int(parsed.strays.argmax()))
            raise InputError(f"{cell}, which is not a {noun}{others}. {advice}")
        return parsed.values


def _flags(mask: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(mask.to_numpy(zero_copy_only=False), dtype=bool)


def _parse_numbers(texts: pa.Array, mark: str) -> NDArray[np.float64]:
    """Numbers as people and spreadsheets write them; NaN for any other text."""
    texts = pc.replace_substring_regex(texts, r"^\((.+)\)$|^([0-9.,]+)-$", r"-\1\2")
    texts = pc.if_else(pc.match_substring_regex(texts, _NUMBER[mark]), texts, None)
    sign = "." if mark == "point" else ","
    texts = pc.replace_substring_regex(texts, rf"[^0-9eE%−{sign}-]", "")
    for spelling, plain in ((sign, "."), ("−", "-"), ("%", "e-2")):
        texts = pc.replace_substring(texts, spelling, plain)
    texts = pc.if_else(pc.starts_with(texts, "--"), None, texts)
    values = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values + 0.0, np.nan)
