"""Deciding what a column is: the label, an identifier, a date, a number or a category."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from demur.dataset import ColumnKind
from demur.errors import InputError
from demur.files.cells import Cells, is_missing, is_value
from demur.outputs import truth
from demur.outputs.names import says_answers
from demur.outputs.survey import Survey
from demur.values import with_one_spelling
from demur.wording import listed, option, quoted

LABEL_NAMES = ("label", "class", "target")
"""Headers that leave no doubt."""

TRUTH_NAMES = ("true_label", "y_true", "ground_truth")
"""Headers that no cell of data is likely to hold."""

_LIKELY_LABELS = (*TRUTH_NAMES, "labels", "outcome", "diagnosis", "species", "y")
_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|uuid|guid|identifier)$|^id[^a-z]|^(index|idx|#|no\.|nr|unnamed: 0[.0-9]*)$"
    r"|^(row|case|record|serial|sample code)[ _.]?(no\.?|num|number)$)|[a-z](Id|ID)$"
)
_MEASURE = re.compile(r"-?[0-9][0-9.,]* ?[^\d\s.,-][^\d\s]*$")
_DATE_NAME = re.compile(r"dat(e|um)|time|day|when|[ _](at|on)$", re.IGNORECASE)
_FEWEST_ROWS = 8
"""Below this many rows, distinct values are no sign of an identifier."""

_STRAY_ADVICE = (
    f"Mend the cell, list its text under {option('missing')}, "
    f"or name the column under {option('categorical')} or {option('ignore')}."
)
_SERIALS = (
    "may hold a spreadsheet's dates, but is read as numbers. "
    f"If so, format it as dates and save the file again, or set {option('ignore')}."
)


def guess_label(columns: Mapping[str, Cells], survey: Survey, most_classes: int) -> str:
    """Of these columns, the one that is named like a label, or that a model's outputs are about,
    or else the one at the table's edge that holds classes. A model's answers are passed over."""
    by_name = {name.casefold(): name for name in reversed(list(columns))}
    for name in LABEL_NAMES:
        if name in by_name:
            return truth.instead_of(survey, by_name[name], columns) or by_name[name]
    if named := truth.named_truth(survey, columns):
        return named
    if not (guess := truth.predicted_column(survey, columns)):
        truth.refuse_twins(survey, columns)
    return truth.behind(survey, guess or _at_an_edge(columns, most_classes), columns)


def _at_an_edge(columns: Mapping[str, Cells], most_classes: int) -> str:
    by_name = {name.casefold(): name for name in reversed(list(columns))}

    def classes(name: str) -> list[str]:
        cells = columns[name].raw
        distinct = pc.unique(cells)
        if not 2 <= len(distinct) <= min(most_classes, max(len(cells) // 2, 3)):
            return []
        texts = [text for text in distinct.to_pylist() if not is_missing(text)]
        fractions = any(is_value(text) and re.search(r"[.,/]0*[1-9]", text) for text in texts)
        return [] if fractions or len(texts) < 2 or _ID_NAME.search(name) else texts

    names = [name for name in columns if not says_answers(name)] or list(columns)
    likely = [by_name[name] for name in _LIKELY_LABELS if name in by_name]
    found = {name: texts for name in likely + names[-1:] + names[:2] if (texts := classes(name))}
    words = [name for name, texts in found.items() if not all(map(is_value, texts))]
    few = [name for name, texts in found.items() if len(texts) <= 12]
    first_choice = [name for name in [*likely, *names[-1:]] if name in words + few]
    if guess := next(iter(first_choice + words + few + list(found)), None):
        return guess
    if guess := next((name for name in reversed(names) if classes(name)), None):
        return guess
    raise InputError(f"No column looks like a label. Name it with {option('label')}.")


def read_column(
    cells: Cells, kind: ColumnKind | None, warnings: list[str]
) -> tuple[ColumnKind, pd.Series]:
    """A column's kind, unless that is given, and its values."""
    if kind is None:
        kind, remark = _infer(cells)
        warnings += [f"Column {quoted(cells.name)} {remark}"] if remark else []
        if kind == "ignored" and cells.looks_like_dates:
            return kind, cells.whole(cells.dates, "date", _STRAY_ADVICE)
    if kind == "numeric":
        return kind, cells.whole(cells.numbers, "number", _STRAY_ADVICE)
    if kind == "categorical":
        values = with_one_spelling(cells.text())
        warnings += flag_spellings(cells.name, values.dropna().unique(), "categories")
        return kind, values
    return kind, _unused_values(cells)


def _infer(cells: Cells) -> tuple[ColumnKind, str | None]:
    """The kind that a column's cells suggest, and what the user should be told about it."""
    numbers = cells.numbers.values.dropna().to_numpy()
    words = int(cells.numbers.strays.sum())
    if not len(numbers) and not words and cells.text().nunique() < 2:
        return "ignored", "is empty, so it is left out."
    if words and cells.looks_like_dates:
        return "ignored", "holds dates, so it is left out of the model. It can order the rows."
    numeric = len(numbers) > words and (
        words <= max(1, len(numbers) / 9) or len(np.unique(numbers)) > 10
    )
    if numeric and words and not _ID_NAME.search(cells.name):
        return "numeric", None  # To be refused for its stray word.
    if _is_identifier(cells, numbers if numeric else None):
        way = option("numeric" if numeric and not words else "categorical")
        return "identifier", f"looks like an identifier, so it is left out. To use it, set {way}."
    if numeric:
        return "numeric", _SERIALS if _may_be_serial_dates(cells.name, numbers) else None
    distinct = cells.text().dropna().unique()
    if len(distinct) > 10 and np.mean([bool(_MEASURE.match(t)) for t in distinct[:100]]) > 0.9:
        return "categorical", "seems to hold numbers with a unit. Remove it to read them as such."
    if len(numbers) > words:
        return "categorical", "mixes numbers and words, so each is read as a category."
    return "categorical", None


def _may_be_serial_dates(name: str, numbers: np.ndarray) -> bool:
    """Spreadsheets count days from 1900. A telling name allows 1927 to 2064, any other 2000-40."""
    low, high = (10_000, 60_000) if _DATE_NAME.search(name) else (36_526, 51_500)
    return bool(low <= numbers.min() and numbers.max() <= high)


def _is_identifier(cells: Cells, numbers: np.ndarray | None) -> bool:
    rows = len(cells.table)
    named = bool(_ID_NAME.search(cells.name))
    if cells.name.casefold() == "inst#":  # Weka numbers the rows of each fold from 1.
        return True
    if numbers is None:
        texts = cells.text().dropna()
        distinct = texts.nunique()
        if named:
            return distinct > min(20, rows / 2)
        measures = texts[:100].str.match(_MEASURE.pattern).all()
        return rows >= _FEWEST_ROWS and distinct >= 0.9 * rows and not measures
    if (numbers != np.floor(numbers)).any():
        return False
    distinct, span = len(pd.unique(numbers)), np.ptp(numbers) + 1
    first = cells.name == "column_1"
    # pandas and R save their row numbers, in any order, under a header that has no name for them.
    if named or (first and cells.table.layout.header):
        return distinct > min(20, rows / 2)
    if rows < _FEWEST_ROWS or distinct < 0.9 * rows:
        return False
    # Measurements leave gaps between their values long before they stop repeating.
    if span <= (1.5 * distinct if rows >= 30 else distinct):
        return True
    # With no name to go by, large and distinct whole numbers in the first column are serials.
    return first and bool(numbers.min() >= 1000 or ((np.diff(numbers) > 0).all() and rows >= 30))


def _unused_values(cells: Cells) -> pd.Series:
    """Numbers or dates where nothing is lost by it, so that they sort rightly; otherwise text."""
    try:
        numbers = cells.numbers
        if not numbers.strays.any():
            padded = pc.any(pc.match_substring_regex(cells.raw, "^0[0-9]")).as_py()
            return cells.text() if padded or numbers.values.abs().max() >= 2**53 else numbers.values
        if cells.looks_like_dates and not cells.dates.strays.any():
            return cells.dates.values
    except InputError:
        pass  # An ambiguity matters little in a column that is left out.
    return cells.text()


def flag_spellings(column: str, texts: Iterable[str], noun: str) -> list[str]:
    """Warnings about values that look like each other, or like missing cells."""
    groups = defaultdict(list)
    for text in texts:
        key = re.sub(
            r"^0+(?=[0-9])|\.0*$|[\s_]", "", unicodedata.normalize("NFKC", text).casefold()
        )
        groups[key].append(text)
    warnings = []
    if alike := [text for group in groups.values() if len(group) > 1 for text in sorted(group)]:
        warnings.append(
            f"In column {quoted(column)}, {listed(alike)} look alike. They are kept as "
            f"different {noun}."
        )
    if blank := sorted(t for g in groups.values() for t in g if is_missing(t) and t != "none"):
        warnings.append(
            f"In column {quoted(column)}, {listed(blank)} may mark missing cells, but is kept "
            f"among the {noun}. To change that, set {option('missing')}."
        )
    return warnings
