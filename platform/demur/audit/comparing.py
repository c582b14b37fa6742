"""Comparing what a replay computed with what the run stored."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import fields
from itertools import islice
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from demur.method.search.result import Evaluations
from demur.store.views import View

Part = Literal["record", "stored model", "search", "refit"]
Outcome = Literal["match", "mismatch", "apart", "unchecked"]

_MOST_DIFFERENCES = 10
# Curves are stored to six decimals, so rounding alone can move one by a millionth.
_TOLERANCE = 2e-6
# These keys hold sentences, which a later Demur may reword. Their seal still covers them.
_WORDS = ("warnings", "notes", "summary", "skipped", "group_gaps")


class ReplayCheck(View):
    part: Part
    title: str
    compared: int = Field(description="How many rows, evaluations, decisions or figures.")
    outcome: Outcome = Field(
        description="`apart`: a refit gave another result, and the version of the method or of a "
        "library has changed since the run. `unchecked`: it needs rows that have been erased."
    )
    differences: list[str] = Field(description=f"The first {_MOST_DIFFERENCES}, in words.")


Compared = tuple[int, Sequence[str]]
"""How many things were compared, and how they differ."""


def judged(part: Part, title: str, tally: Compared, *, may_differ: bool = False) -> ReplayCheck:
    compared, differences = tally
    return ReplayCheck(
        part=part,
        title=title,
        compared=compared,
        outcome="match" if not differences else "apart" if may_differ else "mismatch",
        differences=list(islice(differences, _MOST_DIFFERENCES)),
    )


def compare_figures(stored: object, replayed: object) -> Compared:
    """Compare each value of a stored document. Whole numbers and text must match exactly."""
    leaves = list(_leaves("", stored, replayed))
    return len(leaves), [
        f"{path} is stored as {one!r:.80}, and replays as {other!r:.80}."
        for path, one, other in leaves
        if not _same(one, other)
    ]


def compare_decisions(stored: pd.DataFrame, replayed: pd.DataFrame) -> Compared:
    if not np.array_equal(stored["row"], replayed["row"]):
        return len(stored), ["The stored decisions are for other rows than the held-out ones."]
    agree = {
        "answer": stored["predicted"].to_numpy() == replayed["predicted"].to_numpy(),
        "decision": stored["rejected"].to_numpy() == replayed["rejected"].to_numpy(),
        "score": np.isclose(stored["score"], replayed["score"], _TOLERANCE, _TOLERANCE, True),
    }
    return len(stored), [
        f"The {name} differs on {(~same).sum():,} of the rows, first on row "
        f"{stored['row'].iloc[int(same.argmin())] + 1:,}."
        for name, same in agree.items()
        if not same.all()
    ]


def compare_evaluations(stored: Evaluations, replayed: Evaluations) -> Compared:
    """Compare two searches. Every subset, count and score must match exactly."""
    if stored.subsets.shape != replayed.subsets.shape:
        told = f"{len(stored):,} evaluations are stored, and the replay made {len(replayed):,}."
        return len(stored), [told]
    differences = []
    for column in fields(Evaluations):
        one, other = getattr(stored, column.name), getattr(replayed, column.name)
        if len(at := np.flatnonzero((one != other).reshape(len(stored), -1).any(axis=1))):
            differences.append(
                f"{column.name} differs in {len(at):,} of the evaluations, first at position "
                f"{at[0]:,}: it is stored as {one[at[0]]}, and replays as {other[at[0]]}."
            )
    return len(stored), differences


def _leaves(path: str, stored: object, replayed: object) -> Iterator[tuple[str, object, object]]:
    """Pair up the values. Keys that only the replay has are skipped: a later Demur may add some."""
    if isinstance(stored, dict) and isinstance(replayed, dict):
        for key, value in stored.items():
            if key not in _WORDS:
                yield from _leaves(f"{path}.{key}".removeprefix("."), value, replayed.get(key))
    elif isinstance(stored, list) and isinstance(replayed, list) and len(stored) == len(replayed):
        for position, pair in enumerate(zip(stored, replayed, strict=True)):
            yield from _leaves(f"{path}[{position}]", *pair)
    else:
        yield path, stored, replayed


def _same(one: object, other: object) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
    return one == other
