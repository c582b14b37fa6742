"""One case that arrives as JSON values, read as `read_cases` reads a row, at far less cost."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from demur.dataset import Column
from demur.errors import InputError
from demur.files.cells import BLANKS, is_missing
from demur.files.table import text_array
from demur.outputs.frames import (
    check_lengths,
    may_be_absent,
    other_scores,
    packed_cells,
    refuse_unseen_class,
)
from demur.outputs.packed import NotPackedError, parts_of
from demur.outputs.scales import TOLERANCE, rescaled, scale_of_cases
from demur.outputs.shape import Outputs, Scale
from demur.values import as_text, loose, plain, tidy
from demur.wording import listed, quoted

Value = str | int | float | bool | None

_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


def read_case(
    values: Mapping[str, object],
    columns: Sequence[Column],
    outputs: Outputs | None = None,
    scale: Scale | None = None,
) -> dict[str, Value]:
    """The values with `columns` typed and under their own names; any others stay as they came."""
    names = [column.name for column in columns]
    case = _flat(values, names, outputs)
    if not all(name in case for name in names):
        _match_names(case, names, may_be_absent(names, outputs, case))
    for column in columns:
        value = case[column.name]
        if column.kind in ("numeric", "probability"):
            case[column.name] = _number(value, column.name)
        else:
            text = tidy(as_text(value))
            case[column.name] = None if column.kind == "categorical" and text in BLANKS else text
    if outputs:
        case.update(zip(outputs.scores, _scores(case, outputs, scale), strict=True))
        for name in outputs.class_columns:
            outputs.positions(name, [case[name]])
    return case


def _flat(
    values: Mapping[str, Any], needed: Sequence[str], outputs: Outputs | None
) -> dict[str, Value]:
    """Lists and objects as their parts or, if they have none or are needed whole, as JSON."""
    case = dict(values)
    nested = [name for name, value in case.items() if isinstance(value, list | dict)]
    packed = packed_cells(needed, case)
    for name in dict.fromkeys([*nested, *packed]):
        case[name] = cell = text_array([as_text(case[name])])[0].as_py()
        try:
            parts = parts_of(cell) if cell and name not in needed else {}
        except NotPackedError:
            if name in packed:
                raise InputError(
                    f"{quoted(name)} is {quoted(cell)}. Send a list or an object."
                ) from None
            continue
        if parts:
            del case[name]
            case = {name + place: text for place, text in parts.items()} | case
    if packed:
        check_lengths(needed, outputs, case, packed)
    return case


def _scores(case: Mapping[str, Any], outputs: Outputs, scale: Scale | None) -> list[float | None]:
    """The scores as they are logged."""
    given = [case[name] for name in outputs.scores]
    others = other_scores(outputs, case)
    usual = outputs.complete and (scale or outputs.scale) == "probabilities"
    if usual and not others and None not in given and min(given) >= 0:
        *_, total = accumulate(sorted(given))  # As a file's row is summed, to the last digit.
        if abs(total - 1) <= TOLERANCE:
            return given if abs(total - 1) <= 1e-12 else [score / total for score in given]
    scores = np.array([given], dtype=np.float64)
    for name in others:
        refuse_unseen_class(outputs, scores, name, np.array([_number(case[name], name)], float))
    scale = scale or scale_of_cases(scores, outputs)
    scores = rescaled(scores, outputs, scale, lambda _: "this case", [])
    return [None if math.isnan(score) else score for score in scores[0].tolist()]


def same_inputs(
    first: Mapping[str, Value], second: Mapping[str, Value], columns: Sequence[Column]
) -> bool:
    """Whether two cases hold the same values, however a file or JSON spelled them."""
    if first == second:
        return True
    # The categories 7 and 007 differ, though as numbers they would not.
    categories = {c.name for c in columns if c.kind == "categorical"} & first.keys() & second.keys()
    if any(_spelt(first[name]) not in (_spelt(second[name]), *BLANKS) for name in categories):
        return False
    answers = [column.name for column in columns if column.kind == "predicted"]
    first, second = (
        dict(case) | {name: loose(as_text(case[name])) for name in answers if name in case}
        for case in (first, second)
    )
    return _meanings(first) == _meanings(second)


def _spelt(value: Value) -> str:
    return plain(tidy(as_text(value)))


def _meanings(case: Mapping[str, Value]) -> set[tuple[str, str | float]]:
    texts = ((tidy(name).casefold(), _spelt(value)) for name, value in case.items())
    return {
        (name, float(text) if _NUMBER.fullmatch(text) else text)
        for name, text in texts
        if not is_missing(text)
    }


def _match_names(case: dict[str, Value], names: list[str], optional: Collection[str]) -> None:
    """Rename what differs from a column's name in letter case or padding alone."""
    spare: dict[str, list[str]] = {}
    for given in case.keys() - set(names):
        spare.setdefault(tidy(given).casefold(), []).append(given)
    for name in names:
        if name not in case and len(alike := spare.pop(name.casefold(), [])) == 1:
            case[name] = case.pop(alike[0])
    case.update((name, None) for name in names if name in optional and name not in case)
    if lacking := [name for name in names if name not in case]:
        raise InputError(
            f"Inputs that are needed but absent: {listed(lacking)}. Send null for a missing value."
        )


def _number(value: Value, name: str) -> float | None:
    if isinstance(value, float):
        return value + 0.0  # Adding 0 turns -0 into 0.
    text = as_text(value).strip()
    if _NUMBER.fullmatch(text) and math.isfinite(number := float(text)):
        return number + 0.0
    if is_missing(text):
        return None
    raise InputError(f"{quoted(name)} is {quoted(text)}. Send a number such as 1.5, or null.")
