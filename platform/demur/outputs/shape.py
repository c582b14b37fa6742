"""Which columns hold a model's outputs, and how those become probabilities and answers."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from demur.errors import InputError
from demur.values import Spellings, as_text
from demur.wording import listed, quoted

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

Scale = Literal["probabilities", "logits", "log-probabilities", "percentages", "scores"]
"""How a model's outputs are written. `scores` are any numbers that rise with the probability."""


class Scored(NamedTuple):
    """What a classifier said of some cases: a probability for each class, 0 where it gave none.

    `answers` holds each case's answer as a column of those, if the classifier chose its own.
    """

    probabilities: Floats
    answers: Integers | None = None

    @property
    def chosen(self) -> Integers:
        """Each case's own answer, or else the first of its likeliest classes."""
        return (
            np.asarray(self.probabilities.argmax(axis=1)) if self.answers is None else self.answers
        )

    def take(self, rows: Integers) -> "Scored":
        return Scored(
            self.probabilities[rows], None if self.answers is None else self.answers[rows]
        )


class NoClassError(InputError):
    """One of a model's answers is `text`, which names none of its classes."""

    def __init__(self, column: str, text: str, classes: Iterable[str]) -> None:
        super().__init__(
            f"The model's answer in {quoted(column)} is {quoted(text) if text else 'missing'}, "
            f"but must be one of {listed(classes)}."
        )
        self.text = text


class Outputs(BaseModel):
    """The shape of a model's outputs. Stored datasets and models hold these fields by name.

    Under `each class`, `scores` has a column for each of the `classes`, in their order. Under `one
    score`, its one column is the score of the class `positive`. Under `best few`, each of `named`
    holds a class, and the column at the same place in `scores`, if any, holds that class's score.
    """

    model_config = ConfigDict(frozen=True)

    form: Literal["each class", "one score", "best few"] = "each class"
    classes: tuple[str, ...]
    scores: tuple[str, ...]
    named: tuple[str, ...] = ()
    positive: str | None = None
    predicted: str | None = None
    """The column of the model's own answers."""
    partial: bool = False
    """Whether a case may have scores for only some of the classes."""
    scale: Scale = "probabilities"
    """How callers write the scores. Demur stores and logs them as probabilities where it can."""
    aliases: dict[str, str] = {}
    """The class that each of the model's own names stands for, where the two differ."""
    calibration: tuple[float, float] | None = None
    """The slope and the intercept that give a `raw` score's log-odds, once a fit has found them."""

    @cached_property
    def complete(self) -> bool:
        """Whether each case has a probability for every class, so that they sum to 1."""
        return self.form == "each class" and not self.partial

    @property
    def raw(self) -> bool:
        """Whether only labelled rows can say what probability a score stands for."""
        return self.scale == "scores" and self.form != "each class"

    @cached_property
    def class_columns(self) -> tuple[str, ...]:
        """The columns that hold classes: the `named` ones, and then the model's own answers."""
        return tuple(dict.fromkeys([*self.named, *filter(None, [self.predicted])]))

    @property
    def columns(self) -> tuple[str, ...]:
        return *self.scores, *self.class_columns

    @property
    def class_of_scores(self) -> dict[str, str]:
        """The class of each column of scores that is always about the same one."""
        classes = self.classes if self.form == "each class" else filter(None, [self.positive])
        return dict(zip(self.scores, classes, strict=False))

    @property
    def stored_scale(self) -> Scale:
        return "scores" if self.raw else "probabilities"

    def without_answers(self) -> "Outputs":
        return Outputs(**dict(self) | {"predicted": None})

    def read(self, frame: pd.DataFrame) -> Scored:
        """The outputs in a stored table, whose scores are checked and on their stored scale."""
        scores = frame[list(self.scores)].to_numpy(np.float64)
        return self.scored(scores, [frame[name] for name in self.class_columns])

    def scored(self, scores: Floats, named: Sequence[Iterable[object]]) -> Scored:
        """The same, from the values of `scores` and the cells of each of the `class_columns`."""
        given = [self.positions(*each) for each in zip(self.class_columns, named, strict=True)]
        answers = given[self.class_columns.index(self.predicted)] if self.predicted else None
        if self.complete:
            return Scored(np.array(scores, order="C"), answers)
        if self.calibration:
            scores = sigmoid(self.calibration[0] * scores + self.calibration[1])
        known = np.full((len(scores), len(self.classes)), np.nan)
        rows = np.arange(len(scores))
        if self.form == "each class":
            known = scores.copy()
        elif self.form == "one score":
            known[:, self.classes.index(self.positive or "")] = scores[:, 0]
        else:
            for rank in reversed(range(len(self.named))):
                seen = given[rank] >= 0
                known[rows[seen], given[rank][seen]] = scores[seen, rank] if self.scores else 1.0
            if answers is None:
                best = scores.argmax(axis=1)
                answers = np.array(given)[best, rows]
                if (answers < 0).any():
                    row = int((answers < 0).argmax())
                    cell = as_text(list(named[best[row]])[row])
                    raise NoClassError(self.named[best[row]], cell, self.classes)
        if answers is None and self.partial:
            answers = np.nanargmax(known, axis=1)
        # Of two classes, one's probability gives the other's. Of more, nothing is made up.
        rest = 1 - known[:, ::-1] if len(self.classes) == 2 else 0.0
        return Scored(np.where(np.isnan(known), rest, known), answers)

    def positions(self, column: str, cells: Iterable[object]) -> Integers:
        """The answers in one of the `class_columns`, as positions in `classes`.

        Past the first of the best few, a class that the run never saw has the position −1.
        """
        if not isinstance(cells, pd.Series):
            return np.array([self._position(column, cell) for cell in cells], dtype=np.int64)
        codes, seen = pd.factorize(cells, use_na_sentinel=False)
        return self.positions(column, seen.tolist())[codes]

    def _position(self, column: str, cell: object) -> int:
        spellings, positions = self._lookup
        if (name := spellings.match(cell)) is None and column not in self.named[1:]:
            raise NoClassError(column, as_text(cell), positions)
        return -1 if name is None else positions[name]

    @cached_property
    def _lookup(self) -> tuple[Spellings, dict[str, int]]:
        positions = {name: position for position, name in enumerate(self.classes)}
        positions |= {own: positions[name] for own, name in self.aliases.items()}
        return Spellings(positions), positions


def sigmoid(log_odds: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))
