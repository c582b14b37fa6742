"""Cells that hold several values, such as all of a case's scores, as a column for each value.

A part is named after its cell and its place there, as `probability[0]` or `output[oak]`. In a list
of pairs, such as a transformers pipeline returns, the place is the pair's class.
"""

import ast
import json
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from demur.values import as_text, tidy

Parts = dict[str, pa.ChunkedArray]

_SHARE = r"(?:0?\.[0-9]+|[01](?:\.0*)?|[0-9](?:\.[0-9]+)?[eE]-[0-9]+)"
_SHARES = rf"{_SHARE}(?:[,;|\s]+{_SHARE})+"
_PAIR = rf"([^:=(),;|]{{1,200}})(?:[:=]\s*({_SHARE})|\(({_SHARE}|[0-9]+(?:\.[0-9]+)?%)\))"
_PAIRS = rf"{_PAIR}(?:[,;|\s]{_PAIR})+"

PACKED = rf"(?s)^\s*(?:[A-Za-z]{{0,12}}\(.*\)|\[.*\]|\{{.*\}}|{_SHARES}|{_PAIRS})\s*$"
"""What a packed cell looks like. An interval, such as (0, 5], is none. Without brackets, it must
hold probabilities, as `0.2 0.8` and `ash:0.2|oak:0.8` do."""

_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_NUMBERS = re.compile(
    rf"^\s*[A-Za-z]{{0,12}}[\[({{]+\s*({_NUMBER}(?:[,;\s]+{_NUMBER})*)[,\s]*[\])}}]+\s*$"
)
_NUMPY_SCALAR = re.compile(r"np\.(?:float|int|str_)[0-9]*\(([^()]*)\)")
_ARGUMENTS = re.compile(r"(?<=\]),\s*(?:dtype|device|grad_fn|requires_grad)=.*\)$", re.DOTALL)
_SEPARATOR = r"[,;\s]+"
_NESTED = (list, tuple, dict)
_DEEPEST = 4
_BATCH_ROWS = 10_000


class NotPackedError(ValueError):
    """A cell is not a list or an object that has plain values at known places."""

    def __init__(self, cell: str = "") -> None:
        self.cell = cell


def cell_of(part: str) -> str:
    """The name of the column that a part may have been packed in."""
    return (part.partition("[")[0] or part) if part.endswith("]") else part


def parts_of(cell: str) -> dict[str, str]:
    """The text of each value in a cell, by its place, as in `{"[0]": "0.2", "[1]": "0.8"}`."""
    cell = _NUMPY_SCALAR.sub(r"\1", cell) if "np." in cell else cell
    if numbers := _NUMBERS.match(_ARGUMENTS.sub(")", cell) if "=" in cell else cell):
        return {f"[{n}]": text for n, text in enumerate(re.split(_SEPARATOR, numbers[1]))}
    try:
        found = list(_flattened(_without_brackets(cell) or _parsed(cell), "", _DEEPEST))
        texts = "".join(place + text for place, text in found)
        if len(parts := dict(found)) < len(found) or b"\0" in texts.encode():
            raise NotPackedError
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise NotPackedError(cell) from None
    return parts


def _without_brackets(cell: str) -> list[object]:
    if cell.lstrip()[:1] in "[{(":
        return []
    if re.fullmatch(_SHARES, cell := cell.strip()):
        return list(map(float, re.split(r"[,;|\s]+", cell)))
    if re.sub(_PAIR, "", cell).strip(",;| "):
        return []
    pairs = ((name, "".join(score)) for name, *score in re.findall(_PAIR, cell))
    return [(name.strip(), float(score.replace("%", "e-2"))) for name, score in pairs]


def _parsed(cell: str) -> object:
    """JSON, or a list or a dict as Python prints it, which is how pandas saves one in a CSV."""
    try:
        return json.loads(cell if '"' in cell or "\\" in cell else cell.replace("'", '"'))
    except ValueError:
        return ast.literal_eval(cell.strip())


def _flattened(value: object, place: str, depth: int) -> Iterator[tuple[str, str]]:
    if not isinstance(value, _NESTED) or not depth:
        raise NotPackedError
    for key, item in _items(value):
        if isinstance(item, _NESTED):
            yield from _flattened(item, place + _place(key), depth - 1)
        else:
            yield place + _place(key), as_text(item)


def _items(
    value: list[Any] | tuple[Any, ...] | dict[Any, Any],
) -> Iterable[tuple[Hashable, object]]:
    if isinstance(value, dict):
        is_vector = value.get("type") == 1 and "values" in value  # As Spark saves a dense one.
        return enumerate(value["values"]) if is_vector else value.items()
    if value and all(pairs := [_pair(item) for item in value]):
        return filter(None, pairs)
    is_batch_of_one = len(value) == 1 and isinstance(value[0], list)
    return _items(value[0]) if is_batch_of_one else enumerate(value)


@lru_cache(maxsize=2**12, typed=True)
def _place(key: Hashable) -> str:
    return f"[{tidy(as_text(key))}]"


def _pair(item: object) -> tuple[Hashable, object] | None:
    """A class and its score, from an item such as `{"label": "oak", "score": 0.9}`."""
    if not isinstance(item, _NESTED):
        return None
    values = list(item.values() if isinstance(item, dict) else item)
    if len(values) == 2 and type(values[0]) is str and type(values[1]) is float:
        return values[0], values[1]
    names = [value for value in values if isinstance(value, str)]
    wholes = [value for value in values if isinstance(value, int)]
    scores = [value for value in values if isinstance(value, float)] or wholes[-1:]
    if isinstance(item, dict) and not names and len(values) == 2:
        names = [as_text(value) for value in wholes[:1]]
    return (names[0], scores[0]) if len(names) == len(scores) == 1 else None


def unpack(cells: pa.ChunkedArray, check_width: Callable[[int], None] = lambda _: None) -> Parts:
    """A column of text as its parts, by place. `check_width` may refuse too many of them."""
    batches: list[tuple[int, dict[str, pa.Array]]] = []
    places: dict[str, None] = {}
    for start in range(0, len(cells), _BATCH_ROWS):
        texts = cells[start : start + _BATCH_ROWS].combine_chunks()
        parts = _lists_of_numbers(texts, check_width) or _any_cells(texts, check_width)
        places |= dict.fromkeys(parts)
        check_width(len(places))
        batches.append((len(texts), parts))
    if not places:
        raise NotPackedError
    return {
        place: pa.chunked_array([b[place] if place in b else pa.repeat("", n) for n, b in batches])
        for place in places
    }


def _lists_of_numbers(texts: pa.Array, check_width: Callable[[int], None]) -> dict[str, pa.Array]:
    """The usual column, of lists that are all equally long, without Python's cost for each cell."""
    if not pc.all(pc.match_substring_regex(texts, _NUMBERS.pattern)).as_py():
        return {}
    bare = pc.replace_substring_regex(texts, r"^[^-+.0-9]*|[^.0-9]*$", "")
    lists = pc.split_pattern_regex(bare, _SEPARATOR)
    width, widest = pc.min_max(pc.list_value_length(lists)).as_py().values()
    if width != widest:
        return {}
    check_width(width)
    flat = lists.flatten()
    return {f"[{n}]": flat.take(np.arange(n, len(flat), width)) for n in range(width)}


def _any_cells(texts: pa.Array, check_width: Callable[[int], None]) -> dict[str, pa.Array]:
    columns: dict[str, list[str]] = {}
    for row, cell in enumerate(texts.to_pylist()):
        for place, text in parts_of(cell).items() if cell else ():
            if place not in columns:
                check_width(len(columns) + 1)
                columns[place] = [""] * len(texts)
            columns[place][row] = text
    return {place: pa.array(column, pa.string()) for place, column in columns.items()}


def position_of(part: str) -> int | None:
    """A part's position in its cell, if that is a plain list."""
    place = part.removeprefix(cell_of(part))[1:-1]
    return int(place) if place.isascii() and place.isdecimal() and len(place) < 9 else None


def is_ragged(parts: Parts) -> bool:
    """Whether the cells are lists of many lengths, whose positions then mean nothing."""
    if not all(place[1:-1].isdecimal() for place in parts):
        return False
    filled = [pc.sum(pc.not_equal(cells, "")).as_py() for cells in parts.values()]
    return bool(-np.diff([*filled, 0]).min() < 0.9 * max(filled))


def unpack_frame(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """The frame with those of the named columns that are packed replaced by their parts."""
    for name in names:
        if name not in frame or frame[name].dtype.kind != "O":
            continue
        try:
            parts = unpack(pa.chunked_array([map(as_text, frame[name])], pa.string()))
        except NotPackedError:
            continue
        typed = pd.DataFrame({name + place: _typed(cells) for place, cells in parts.items()})
        frame = pd.concat([frame.drop(columns=name), typed.set_axis(frame.index)], axis=1)
    return frame


def _typed(cells: pa.ChunkedArray) -> pd.Series:
    present = pc.if_else(pc.equal(cells, ""), None, cells)
    try:
        return pd.Series(present.cast(pa.float64()).to_numpy())
    except pa.ArrowInvalid:
        return pd.Series(present, dtype="str")
