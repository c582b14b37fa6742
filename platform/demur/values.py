"""When two values are the same class, category or id. Every entrance asks this module.

Programs respell values: pandas writes 6 as `6.0` once a cell is empty, and a spreadsheet writes
`True` as `TRUE`. Such spellings are always one value. People respell them too, as `007` for `7` or
`Oak` for `oak`. Those are one value unless the training data holds both.
"""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from datetime import datetime, time
from decimal import Decimal
from functools import cached_property

import numpy as np
import pandas as pd

from demur.errors import LimitError

_FLOAT = re.compile(r"-?(?:(?:0|[1-9][0-9]{0,99})\.0|[1-9](?:\.[0-9]+)?[eE]\+[0-9]{2})")
_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,99}(?:\.[0-9]*)?|\.[0-9]+)")
_WHOLE = re.compile(r"-?[0-9]{1,99}")
_DIGITS_WITHOUT_EXPONENT = 10
_TRUTHS = {"TRUE": "True", "true": "True", "FALSE": "False", "false": "False"}


def tidy(text: str) -> str:
    """Text without padding, and with one spelling for each accented letter."""
    return unicodedata.normalize("NFC", text.strip())


def as_text(value: object) -> str:
    """A typed value as a text file would hold it. A missing one is the empty text."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating):
        number = float(value)
        return "" if math.isnan(number) else f"{number:.0f}" if number.is_integer() else str(number)
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, datetime) and value.tzinfo is None and value.time() == time():
        return value.date().isoformat()
    try:
        if isinstance(value, list | dict | np.ndarray):
            return _ENCODER.encode(value)
        return str(value)
    except RecursionError:
        raise LimitError("A cell nests lists and objects too deeply. Flatten them.") from None


def _as_json(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


_ENCODER = json.JSONEncoder(default=_as_json, ensure_ascii=False, skipkeys=True)


def plain(text: str) -> str:
    """A value without the spelling that a program gave it: `6` for `6.0`, `True` for `TRUE`."""
    if _FLOAT.fullmatch(text) and (number := Decimal(text)) == int(number):
        return str(int(number))
    return _TRUTHS.get(text, text)


def loose(text: str) -> str:
    """What is left of a value without its letter case and its padding with spaces or zeros."""
    text = plain(tidy(text)).casefold().removesuffix(" 00:00:00")
    if _NUMBER.fullmatch(text):
        whole, _, fraction = text.lstrip("+-").partition(".")
        digits = f"{whole.lstrip('0') or 0}.{fraction.rstrip('0')}".rstrip(".")
        return f"-{digits}" if text[0] == "-" and digits != "0" else digits
    return {"true": "1", "false": "0"}.get(text, text)


class Spellings:
    """The classes or categories of the training data, by any spelling that leaves no doubt."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known = set(known)

    def match(self, value: object) -> str | None:
        """The known value that this one is, if any."""
        if (text := as_text(value)) in self._known:
            return text
        for key, known in self._by_key:
            if (found := key(tidy(text))) in known:
                return known[found]
        return None

    def spell(self, value: object) -> str:
        """The known value that this one is, or else its plain spelling."""
        return self.match(value) or plain(as_text(value))

    def respell(self, texts: "pd.Series[str]") -> "pd.Series[str]":
        return _replaced(texts, {text: self.spell(text) for text in texts.dropna().unique()})

    @cached_property
    def _by_key(self) -> list[tuple[Callable[[str], str], dict[str, str | None]]]:
        """A key that two known values share names neither."""
        tiers: list[tuple[Callable[[str], str], dict[str, str | None]]] = [(plain, {}), (loose, {})]
        for key, known in tiers:
            for text in self._known:
                found = key(text)
                known[found] = None if found in known else text
        return tiers


def spelt_as(classes: Collection[str], labels: Iterable[str]) -> dict[str, str]:
    """Each training label's class. A label that only looks like another label is its own."""
    labels = list(labels)
    same, unclaimed = Spellings(classes), Spellings(set(classes).difference(labels))
    plainly = set(map(plain, classes))
    return {
        label: (same if plain(label) in plainly else unclaimed).match(label) or label
        for label in labels
    }


def merged(texts: Iterable[str]) -> dict[str, str]:
    """The one spelling of each value: as it was typed, or plain if it has several spellings."""
    spellings: dict[str, list[str]] = {}
    for text in texts:
        spellings.setdefault(plain(text), []).append(text)
    return {t: one if len(same) > 1 else t for one, same in spellings.items() for t in same}


def as_classes(labels: "pd.Series[str]", classes: Collection[str]) -> "pd.Series[str]":
    return _replaced(labels, spelt_as(classes, labels.unique()))


def with_one_spelling(texts: "pd.Series[str]") -> "pd.Series[str]":
    return _replaced(texts, merged(texts.dropna().unique()))


def _replaced(texts: "pd.Series[str]", spelling: dict[str, str]) -> "pd.Series[str]":
    changed = any(old != new for old, new in spelling.items())
    return texts.map(spelling).astype("str") if changed else texts


def spellings_of(text: str) -> list[str]:
    """The text, and then each way in which a program may have written the same value."""
    found = [text, one := plain(text), *(other for other in _TRUTHS if _TRUTHS[other] == one)]
    if _WHOLE.fullmatch(one):
        found.append(f"{one}.0")
        if len(one) > _DIGITS_WITHOUT_EXPONENT:
            found.append(np.format_float_scientific(float(one), trim="-"))
    return [other for other in dict.fromkeys(found) if plain(other) == one]
