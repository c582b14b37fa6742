"""One rejected case, and the phrases from which a gate words its reasons."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from demur.method.arrays import Floats
from demur.method.features import Features
from demur.wording import quoted

_MOST_CLASSES_NAMED = 3
_NEGLIGIBLE = 0.005


class Rejection(NamedTuple):
    """A rejected case. `answer` is a position in `classes`, and so in `probabilities`.

    >>> case = Rejection(["ash", "oak"], [0.48, 0.52], answer=1, score=0.2, drivers={})
    >>> case.doubt()
    "The model gives 'oak' 0.52 and 'ash' 0.48, and such answers are too often wrong to accept."

    `drivers` are the terms that pushed it toward rejection, the strongest first. `inputs` are its
    values of the `features`, for a gate that reads them.
    """

    classes: Sequence[str]
    probabilities: Sequence[float]
    answer: int
    score: float
    drivers: dict[str, float]
    features: Features | None = None
    inputs: Floats | None = None
    groups: Floats | None = None

    @property
    def confidence(self) -> float:
        return self.probabilities[self.answer]

    @property
    def answer_name(self) -> str:
        return quoted(self.classes[self.answer])

    def chances(self) -> str:
        """The probabilities of the answer and of its nearest rivals, as the start of a sentence."""
        p, answer, classes = self.probabilities, self.answer, self.classes
        said = [_chance(classes[answer], p[answer])]
        for k in sorted(range(len(p)), key=p.__getitem__, reverse=True)[:_MOST_CLASSES_NAMED]:
            if k != answer and p[k] >= _NEGLIGIBLE and len(said) < _MOST_CLASSES_NAMED:
                said.append(_chance(classes[k], p[k]))
        last = said.pop()
        return (
            f"The model gives {', '.join(said)} and {last}" if said else f"The model gives {last}"
        )

    def doubt(self) -> str:
        """The reason of a gate that rejected the case for its probabilities."""
        if self.confidence < max(self.probabilities):
            return f"{self.chances()}, so the answer {self.answer_name} is too doubtful to accept."
        return f"{self.chances()}, and such answers are too often wrong to accept."

    def stated(self, name: str, mean: str | None = None) -> str:
        """One input with its value as it was given, such as "age is 62 (41 on average)"."""
        assert self.features is not None
        assert self.inputs is not None
        column = self.features.names.index(name)
        number, categories = float(self.inputs[column]), self.features.categories[column]
        if math.isnan(number):
            return f"{name} is missing" + (", or new to the model" if categories else "")
        if categories:
            return f"{name} is {quoted(categories[int(number)])}"
        usual = "" if mean is None else f" ({mean} on average)"
        return f"{name} is {number:.12g}{usual}"


def _chance(name: str, p: float) -> str:
    """Two decimals, or as many as keep a probability apart from 1."""
    digits = 2 if p < 0.995 else next((n for n in range(3, 7) if round(p, n) < 1), 2)
    return f"{quoted(name)} {p:.{digits}f}"
