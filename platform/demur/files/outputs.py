"""A model's outputs in a table's cells, checked and brought to the form that is stored."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from demur.errors import InputError
from demur.files.cells import Cells
from demur.files.table import Table
from demur.outputs.frames import other_scores, refuse_unseen_class
from demur.outputs.scales import rescaled, scale_of_cases
from demur.outputs.shape import NoClassError, Outputs, Scale


def read_outputs(
    outputs: Outputs,
    table: Table,
    cells: Mapping[str, Cells],
    scale: Scale | None,
    warnings: list[str],
) -> dict[str, pd.Series]:
    """The values of each of the outputs' columns. Only a `partial` one may lack its `cells`."""
    scores = np.full((len(table), len(outputs.scores)), np.nan)
    for position, name in enumerate(outputs.scores):
        if name in cells:
            scores[:, position] = cells[name].whole(cells[name].numbers, "number", "Mend the cell.")
    for name in other_scores(outputs, cells):
        refuse_unseen_class(outputs, scores, name, cells[name].numbers.values.to_numpy())
    scores = rescaled(
        scores, outputs, scale or scale_of_cases(scores, outputs), table.place, warnings
    )
    values: dict[str, pd.Series] = {
        name: pd.Series(scores[:, at]) for at, name in enumerate(outputs.scores)
    }
    for name in outputs.class_columns:
        values[name] = answers = cells[name].text(missing=[""])
        try:
            outputs.positions(name, answers)
        except NoClassError as error:
            row = int((answers.fillna("") == error.text).argmax())
            raise InputError(f"{error} See {table.place(row)}.") from None
    return values
