"""Matching a model's names for its classes to the labels."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from demur.errors import InputError
from demur.outputs import names as naming
from demur.outputs.shape import Integers
from demur.outputs.survey import Texts
from demur.values import Spellings, loose
from demur.wording import listed, option, quoted

_SHOWN = 6


class Labels:
    """The classes of the label column. `given` holds the user's own pairs of name and class."""

    def __init__(self, classes: Iterable[str], given: Mapping[str, str] | None = None) -> None:
        self.classes = sorted(classes)
        self.words = [name for name in self.classes if any(map(str.isalpha, name))]
        self._spellings = Spellings(self.classes)
        self.given = {own: self._spellings.spell(name) for own, name in (given or {}).items()}
        self._own = Spellings(self.given)
        self._as_headers: dict[str, str | None] = {}
        for name in self.classes:
            key = _as_header(name)
            self._as_headers[key] = None if key in self._as_headers else name

    def __len__(self) -> int:
        return len(self.classes)

    def match(self, name: str) -> str | None:
        """The class that a model's name stands for, if any."""
        if self.given and (own := self._own.match(name)):
            return self.given[own]
        return self._spellings.match(name) or self._as_headers.get(_as_header(name))

    def match_all(self, names: Collection[str]) -> dict[str, str]:
        """The class of each name that has one. No name takes a class that another spells out."""
        exact = set(self.classes).intersection(names).difference(self.given)
        found = {name: self.match(name) for name in names}
        return {n: of for n, of in found.items() if of and (n == of or of not in exact)}

    def held_by(self, headers: Sequence[str]) -> list[str]:
        """The class that each header holds among its words, if each holds a different one."""
        held = [
            max((m for _, m in naming.patterns(header) if self.match(m)), key=len, default="")
            for header in headers
        ]
        return held if all(held) and len(set(map(self.match, held))) == len(held) else []

    def match_answers(self, names: Collection[str]) -> dict[str, str]:
        """The same for a column's cells, which may share a prefix, as `LABEL_0` does."""
        found = self.match_all(names)
        if found or len(names) < 2:
            return found
        cut: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for name in names:
            for pattern, middle in naming.patterns(name):
                if of := self.match(middle):
                    cut[pattern][name] = of
        return next((each for each in cut.values() if len(each) == len(names)), {})


def _as_header(name: str) -> str:
    """Tools change the marks inside a class's name to make a header of it."""
    return re.sub(r"(?<=[^\W\d_])[ ._-]|[ ._-](?=[^\W\d_])", "_", name.casefold())


def count_up(names: Collection[str]) -> bool:
    """Whether the names are only positions, counted from 0 or from 1."""
    given = set(map(loose, names))
    return any(given == set(map(str, range(start, start + len(names)))) for start in (0, 1))


def best_pairing(answers: Texts, labels: Texts) -> dict[str, str]:
    """The class for each of the model's names under which the most answers are right."""
    return best_assignment(pd.crosstab(answers, labels))


def best_assignment(merits: pd.DataFrame) -> dict[str, str]:
    """A column for each row, with none given twice, such that their merits add up to the most."""
    from scipy.optimize import linear_sum_assignment  # Slow to import, and seldom needed.

    rows, columns = linear_sum_assignment(merits, maximize=True)
    return dict(zip(merits.index[rows], merits.columns[columns], strict=True))


def renamed(answers: Texts, classes: Mapping[str, str]) -> Texts:
    codes, seen = pd.factorize(answers)
    return np.array([classes.get(name, name) for name in seen], dtype=object)[codes]


def mismatch(
    names: Iterable[str], labels: Labels, pairing: Mapping[str, str], advice: str = ""
) -> InputError:
    """The refusal of two sets of names, with the pairs that the rows suggest."""
    pairs = [f"{own}={name}" for own, name in sorted(pairing.items())]
    example = quoted(",".join(pairs)) if len(",".join(pairs)) <= 60 else listed(pairs, _SHOWN)
    return InputError(
        f"The model's classes ({listed(names)}) are not named or counted as the labels are "
        f"({listed(labels.classes)}). Pair each with its label in {option('classes')}. The rows "
        f"suggest {example}.{advice}"
    )


def pairs_of(typed: Iterable[str]) -> dict[str, str]:
    """Pairs typed as `0=ash`, one to a text or several with commas between them."""
    pairs = {}
    for text in typed:
        several = text.split(",")
        for pair in several if all("=" in each for each in several) else [text]:
            own, _, name = (part.strip() for part in pair.partition("="))
            if not (own and name):
                raise ValueError(f"write {pair!r} as the model's name, =, and the label")
            pairs[own] = name
    return pairs


def label_positions(labels: "pd.Series[str]", classes: Sequence[str]) -> Integers:
    """Each label's position among the classes, followed by any novel ones."""
    known = pd.Index([*classes, *sorted(set(labels.unique()).difference(classes))])
    return known.get_indexer(pd.Index(labels)).astype(np.int64)
