"""What one search for a model's outputs knows: the table, its labels, and what the user said."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from demur.errors import InputError
from demur.outputs import names
from demur.outputs.classes import Labels, renamed
from demur.outputs.shape import Scale
from demur.outputs.survey import Survey, Texts, Verdict
from demur.wording import listed, option


@dataclass(frozen=True)
class Hints:
    """The reading options about a model's outputs, with each column by its header."""

    prefix: str | None = None
    scores: tuple[str, ...] = ()
    predicted: tuple[str, ...] = ()
    positive: str | None = None
    scale: Scale | None = None
    classes: dict[str, str] = field(default_factory=dict)
    expected: bool = False
    """Whether the table is known to hold outputs, so that columns which may be them are."""


@dataclass
class Search:
    """`truth` holds the labels of the survey's rows, and `label` is their column's name."""

    survey: Survey
    label: str
    labels: Labels
    truth: Texts
    hints: Hints
    warnings: list[str]

    @cached_property
    def topic(self) -> set[str]:
        """The words of the label and of its classes, which a score's name may hold too."""
        return {word for name in (self.label, *self.labels.classes) for word in names.words(name)}

    @cached_property
    def of_classes(self) -> dict[str, Texts]:
        """The columns whose cells are mostly classes, each spelt as the labels are."""
        found = {}
        for name in self.survey.names:
            if (cells := self.survey.classes(name)) is not None:
                codes, seen = pd.factorize(cells)
                classes = self.labels.match_answers(set(seen) - {""})
                if np.isin(seen, list(classes))[codes].mean() >= 0.75:
                    found[name] = renamed(cells, classes)
        return found

    def accepts(self, verdict: Verdict) -> bool:
        return verdict == "yes" or (verdict == "maybe" and self.hints.expected)

    def is_alone(self, *columns: str | None) -> bool:
        """Whether the table has nothing else to learn from, but for texts and ids."""
        survey = self.survey

        def is_feature(name: str) -> bool:
            if (numbers := survey.numbers(name)) is None:
                return survey.classes(name) is not None
            return bool((numbers % 1).any()) or len(np.unique(numbers)) < len(numbers)

        return not any(is_feature(name) for name in survey.names if name not in columns)


def ambiguous(what: str, candidates: list[str], chooser: str) -> InputError:
    return InputError(
        f"The model's {what} could be any of {listed(candidates)}. Choose with {option(chooser)}. "
        "The others then serve as the gate's inputs."
    )
