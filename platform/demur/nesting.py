"""Measuring JSON before it is parsed, since a parser recurses, and builds all that it reads."""

import re

import numpy as np
from numpy.typing import NDArray

from demur.errors import LimitError

MAX_DEPTH = 32

_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_NOT_PUNCTUATION = bytes(set(range(256)) - set(b'"[]{},'))
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


def check_nesting(text: str, what: str) -> None:
    if text.count("[") + text.count("{") > MAX_DEPTH:
        Outline(what).read(text.encode(errors="replace"))


class Outline:
    """The shape of a JSON document so far, as it arrives in parts. Too deep a one is refused.

    An *item* is a member of the document or of a list directly in it, as a case of a batch is.
    """

    def __init__(self, what: str) -> None:
        self.items = 1
        self.largest_item = 0
        """The most commas and brackets in one item."""
        self._what = what
        self._depth = self._in_item = 0
        self._in_text = False
        self._backslash = b""

    def read(self, part: bytes) -> None:
        marks = self._punctuation(part)
        if not len(marks):
            return
        depths = self._depth + np.cumsum(_STEPS[marks], dtype=np.int64)
        if depths.max() > MAX_DEPTH:
            raise LimitError(
                f"{self._what} nests lists and objects past the limit of {MAX_DEPTH} levels. "
                "Flatten them."
            )
        ends = np.flatnonzero((marks == ord(",")) & (depths <= 2))
        sizes = np.diff(ends, prepend=-1 - self._in_item, append=len(marks)) - 1
        self.items += len(ends)
        self.largest_item = max(self.largest_item, int(sizes.max()))
        self._depth, self._in_item = int(depths[-1]), int(sizes[-1])

    def _punctuation(self, part: bytes) -> NDArray[np.uint8]:
        """The brackets and commas that stand outside strings."""
        part = _ESCAPE.sub(b"", self._backslash + part)
        self._backslash = b"\\" if part.endswith(b"\\") else b""
        marks = np.frombuffer(part.translate(None, _NOT_PUNCTUATION), np.uint8)
        quotes = marks == ord('"')
        in_text = np.logical_xor.accumulate(quotes) ^ self._in_text
        self._in_text = bool(in_text[-1]) if len(marks) else self._in_text
        outside: NDArray[np.uint8] = marks[~(in_text | quotes)]
        return outside
