"""A model's outputs in a DataFrame of new cases, as the model's own tool wrote them."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from demur.errors import InputError
from demur.outputs.packed import cell_of, position_of, unpack_frame
from demur.outputs.scales import rescaled, scale_of_cases
from demur.outputs.shape import Floats, Outputs, Scale, Scored
from demur.wording import listed, quoted


def packed_cells(needed: Iterable[str], given: Collection[str]) -> list[str]:
    """The columns that must be unpacked to give the needed ones."""
    cells = {
        cell_of(name).casefold() for name in needed if name not in given and name.endswith("]")
    }
    return [name for name in given if name.casefold() in cells]


def may_be_absent(needed: Iterable[str], outputs: Outputs | None, given: Iterable[str]) -> set[str]:
    """The needed columns that cases may lack: the parts of a cell that came, be it empty, and the
    scores of a model that gives only its best few. A model's other outputs are never absent."""
    cells = {cell_of(name).casefold() for name in given}
    parts = {name for name in needed if name.endswith("]") and cell_of(name).casefold() in cells}
    if outputs is None:
        return parts
    return parts.difference(outputs.columns).union(outputs.scores if outputs.partial else ())


def list_ends(names: Iterable[str]) -> dict[str, str]:
    """For each cell that held a plain list, the last of its parts among these."""
    parts = [name for name in names if name.endswith("]") and position_of(name) is not None]
    return {cell_of(name): name for name in sorted(parts, key=lambda name: position_of(name) or 0)}


def check_lengths(
    needed: Iterable[str], outputs: Outputs | None, given: Iterable[str], cells: Collection[str]
) -> None:
    """Refuse inputs in one of these `cells` that are a list of another length, as an embedding of
    another model is. `given` are the parts that they held."""
    given, scores = list(given), outputs.columns if outputs else ()
    sent = {cell.casefold(): position_of(end) for cell, end in list_ends(given).items()}
    came = {cell_of(name).casefold() for name in given if name.endswith("]")}
    came.intersection_update(cell.casefold() for cell in cells)
    for cell, end in list_ends(name for name in needed if name not in scores).items():
        if cell.casefold() in came and sent.get(cell.casefold()) != position_of(end):
            length = (position_of(end) or 0) + 1
            raise InputError(
                f"{quoted(cell)} must be a list of {length} values, as it was in training."
            )


def with_parts(frame: pd.DataFrame, needed: Iterable[str]) -> pd.DataFrame:
    frame = frame.rename(columns=str)
    return unpack_frame(frame, packed_cells(needed, frame.columns))


def with_input_parts(
    frame: pd.DataFrame, needed: Sequence[str], outputs: Outputs | None = None
) -> pd.DataFrame:
    """The same for a gate's inputs, whose lists must be as long as they were in training."""
    if not (cells := packed_cells(needed, list(map(str, frame.columns)))):
        return frame
    frame = with_parts(frame, needed)
    check_lengths(needed, outputs, frame.columns, cells)
    absent = may_be_absent(needed, outputs, [*frame.columns, *cells]).difference(frame.columns)
    return frame.reindex(columns=[*frame.columns, *sorted(absent)])


def read_frame(outputs: Outputs, frame: pd.DataFrame, scale: Scale | None = None) -> Scored:
    """Without a `scale`, the scores are on that of the table that the model was fitted to."""
    frame = with_parts(frame, outputs.columns)
    needed = outputs.class_columns if outputs.partial else outputs.columns
    if lacking := [name for name in needed if name not in frame]:
        raise InputError(f"The model's outputs lack the columns {listed(lacking)}.")
    scores = _numbers(frame.reindex(columns=outputs.scores))
    for name in other_scores(outputs, frame.columns):
        refuse_unseen_class(outputs, scores, name, _numbers(frame[[name]])[:, 0])
    scale = scale or scale_of_cases(scores, outputs)
    scores = rescaled(scores, outputs, scale, "row {}".format, [])
    return outputs.scored(scores, [frame[name] for name in outputs.class_columns])


def other_scores(outputs: Outputs, names: Iterable[str]) -> list[str]:
    """The parts that were packed with the classes' scores, and belong to no known class."""
    if outputs.form != "each class" or not outputs.scores[0].endswith("]"):
        return []
    known = {name.casefold() for name in outputs.columns}
    cell = outputs.scores[0].rpartition("[")[0].casefold()
    return [
        n for n in names if n.rpartition("[")[0].casefold() == cell and n.casefold() not in known
    ]


def refuse_unseen_class(outputs: Outputs, scores: Floats, name: str, other: Floats) -> None:
    """Among a model's best few, a class that the gate never saw matters only if it comes first."""
    best = np.fmax.reduce(scores, axis=1, initial=-np.inf) if outputs.partial else -np.inf
    if (other > best).any():
        raise InputError(
            f"The score {quoted(name)} is for a class that the gate was not fitted with. It has "
            f"{listed(outputs.scores)}."
        )


def _numbers(frame: pd.DataFrame) -> Floats:
    try:
        return frame.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"The model's scores must be numbers: {error}.") from None
