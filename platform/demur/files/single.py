"""One case that arrives as JSON values, read as `read_cases` reads a row, at far less cost."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import accumulate

from demur.dataset import Column, tidy
from demur.errors import InputError
from demur.files.cells import BLANKS, is_missing
from demur.files.probabilities import TOLERANCE
from demur.files.table import cell_text
from demur.wording import listed, quoted

Value = str | int | float | bool | None

_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


def read_case(values: Mapping[str, Value], columns: Sequence[Column]) -> dict[str, Value]:
    """The values with `columns` typed and under their own names; any others stay as they came."""
    case = dict(values)
    if not all(column.name in case for column in columns):
        _match_names(case, [column.name for column in columns])
    outputs = []
    for column in columns:
        value = case[column.name]
        if column.kind == "categorical":
            text = tidy(cell_text(value))
            case[column.name] = None if text in BLANKS else text
        else:
            case[column.name] = number = _number(value, column.name)
            if column.kind == "probability":
                if number is None:
                    raise InputError(
                        f"{quoted(column.name)} is missing. Every class needs a value."
                    )
                outputs.append((column.name, number))
    if outputs:
        total = _divisor([number for _, number in outputs])
        case.update((name, number / total) for name, number in outputs)
    return case


def same_inputs(
    first: Mapping[str, Value], second: Mapping[str, Value], columns: Sequence[Column]
) -> bool:
    """Whether two cases hold the same values, however a file or JSON spelled them."""
    if first == second:
        return True
    # The categories 7 and 007 differ, though as numbers they would not.
    categories = {c.name for c in columns if c.kind == "categorical"} & first.keys() & second.keys()
    if any(
        tidy(cell_text(first[n])) not in (tidy(cell_text(second[n])), *BLANKS) for n in categories
    ):
        return False
    return _meanings(first) == _meanings(second)


def _meanings(case: Mapping[str, Value]) -> set[tuple[str, str | float]]:
    texts = ((tidy(name).casefold(), tidy(cell_text(value))) for name, value in case.items())
    return {
        (name, float(text) if _NUMBER.fullmatch(text) else text)
        for name, text in texts
        if not is_missing(text)
    }


def _match_names(case: dict[str, Value], names: list[str]) -> None:
    """Rename what differs from a column's name in letter case or padding alone."""
    spare: dict[str, list[str]] = {}
    for given in case.keys() - set(names):
        spare.setdefault(tidy(given).casefold(), []).append(given)
    for name in names:
        if name not in case and len(alike := spare.pop(name.casefold(), [])) == 1:
            case[name] = case.pop(alike[0])
    if lacking := [name for name in names if name not in case]:
        raise InputError(
            f"Inputs that are needed but absent: {listed(lacking)}. Send null for a missing value."
        )


def _number(value: Value, name: str) -> float | None:
    if isinstance(value, float):
        return value + 0.0  # Adding 0 turns -0 into 0.
    text = cell_text(value).strip()
    if _NUMBER.fullmatch(text) and math.isfinite(number := float(text)):
        return number + 0.0
    if is_missing(text):
        return None
    raise InputError(f"{quoted(name)} is {quoted(text)}. Send a number such as 1.5, or null.")


def _divisor(probabilities: list[float]) -> float:
    """What renormalises them. It is summed as a file's row is, to give the same last digit."""
    *_, total = accumulate(sorted(probabilities))
    if min(probabilities) < 0 or abs(total - 1) > TOLERANCE + 1e-12:
        raise InputError(
            f"The probabilities sum to {total:.6g}, and the least is {min(probabilities):.6g}. "
            "Send values from 0 to 1 that sum to 1, not logits or percentages."
        )
    return total if abs(total - 1) > 1e-12 else 1.0
