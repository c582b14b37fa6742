"""Telling a header from the titles above it and the data below it."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

from demur.files.cells import is_missing, is_value
from demur.values import tidy

_SAMPLE = 50


def usual_width(rows: Sequence[list[str]]) -> int:
    """The commonest number of cells in a row. Lone cells count half, being mostly titles."""
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width] * min(width, 2), width))


def find_start(rows: list[list[str]], width: int, expected: Collection[str]) -> tuple[int, bool]:
    """Which of a file's first rows starts the table, and whether that row is a header."""
    usual = sorted(map(_filled, rows))[len(rows) // 2]
    wanted = {name.casefold() for name in expected}
    numeric = [position for position in range(width) if _holds_values(rows[1:], position)]
    headers: dict[int, tuple[int, bool]] = {}
    for index, row in enumerate(rows):
        filled = _filled(row)
        if filled == 1 < usual or len(row) < min(width - 1, usual):
            continue
        recurring = _recurring(row, rows[index + 1 :])
        known = any(tidy(text).casefold() in wanted - recurring for text in row)
        # In a table of words alone, a row below a full header cannot be told from a header.
        open_to_doubt = bool(numeric) or all(size < usual for size, _ in headers.values())
        if known or (open_to_doubt and _looks_like_names(row, numeric, recurring)):
            headers[index] = min(filled, usual), known
            if known and filled >= usual:
                break
        elif 2 * filled > usual or (len(row) == width and not headers):
            if not headers:
                return index, False
            break
    return (max(headers, key=headers.__getitem__), True) if headers else (0, False)


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _holds_values(rows: list[list[str]], position: int) -> bool:
    """Whether a column is mostly numbers or dates."""
    cells = [row[position] for row in rows[-_SAMPLE:] if position < len(row)]
    texts = [text for text in cells if not is_missing(text)]
    return 2 * sum(map(is_value, texts)) >= len(texts) > 0


def _recurring(row: list[str], below: list[list[str]]) -> set[str]:
    """The row's words that occur again in their columns. A repeated header does not count."""
    others = [other for other in below if other != row] or below
    same = {a for other in others for a, b in zip(row, other, strict=False) if a == b}
    return {text.casefold() for text in same if text and not is_value(text)}


def _looks_like_names(row: list[str], numeric: list[int], recurring: set[str]) -> bool:
    texts = [row[p] for p in numeric if p < len(row) and not is_missing(row[p])]
    # Above numbers, one name may be a cell of its column too, as in a label that is named "spam".
    spared = bool(texts) and not any(map(is_value, texts))
    if sum(text.casefold() in recurring for text in row) > max(len(row) / 4, spared):
        return False
    if not texts:  # pandas and R give their row numbers no name.
        return not numeric or (numeric == [0] and not row[0] and all(row[1:]) and not recurring)
    if 2 * sum(map(is_value, texts)) <= len(texts):
        return True
    # Names may count up, as years do and as the columns of an unnamed array do.
    steps = {int(b) - int(a) for a, b in pairwise(t for t in texts if t.isdecimal() and len(t) < 5)}
    counts_up = steps == {1} and all(map(str.isdecimal, texts)) and len(texts) > 2
    return counts_up and not recurring and (texts[0] == "0" or len(texts[0]) == 4)
