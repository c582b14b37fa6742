"""What each outcome of a gated classification is worth, on a scale of 0 to 1."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from demur.errors import InputError
from demur.values import Spellings

OUTCOMES = {
    "tp": "accepted, and it was right",
    "fn": "rejected, and it was right",
    "fp": "accepted, and it was wrong",
    "tn": "rejected, and it was wrong",
}
DECISIONS = ("accept", "reject")

# Gains are rounded so that 0.7 − 0.8 and 0.5 − 0.6 are one number, and ties stay ties.
_GAIN_DECIMALS = 12
_EXAMPLE = "tp=1,fn=0.35,fp=0,tn=0.85"

Cell = tuple[str, str, str]
"""A refined outcome: the decision ("accept" or "reject"), the predicted and the actual class."""


@dataclass(frozen=True)
class Utilities:
    """The utilities of the four outcomes, optionally refined by predicted and actual class.

    >>> utilities = Utilities(tp=1, fn=0.5, fp=0, tn=0.75)
    >>> utilities.net_gain(tp=80, fn=5, fp=5, tn=10)
    0.05

    `tp` is accepted and right, `fn` rejected and right, `fp` accepted and wrong, and `tn` rejected
    and wrong; each is from 0 to 1. `refined` maps `(decision, predicted, actual)`, such as
    `("reject", "B", "M")`, to a utility that overrides those. Class names are compared as text.
    """

    tp: float
    fn: float
    fp: float
    tn: float
    refined: Mapping[Cell, float] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        for name in OUTCOMES:
            object.__setattr__(self, name, _utility(getattr(self, name), name))
        cells = {_cell(key): _utility(u, str(key)) for key, u in (self.refined or {}).items()}
        object.__setattr__(self, "refined", dict(sorted(cells.items())))

    def __str__(self) -> str:
        named = {name: getattr(self, name) for name in OUTCOMES}
        named |= {":".join(cell): u for cell, u in self.refined.items()}
        return ",".join(f"{name}={u:.15g}" for name, u in named.items())

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read "tp=1,fn=0.35,fp=0,tn=0.85", with any refined cells as "reject:B:M=0.8"."""
        named: dict[str, float] = {}
        for part in filter(str.strip, text.replace(";", ",").split(",")):
            name, _, value = (piece.strip() for piece in part.rpartition("="))
            name = name if ":" in name else name.lower()
            if name not in OUTCOMES and ":" not in name:
                raise InputError(f"Cannot read {part.strip()!r}. Write utilities as {_EXAMPLE}.")
            if name in named:
                raise InputError(f"The utility {name} is given twice.")
            try:
                named[name] = float(value)
            except ValueError:
                raise InputError(f"The utility {name} is {value!r}, not a number.") from None
        if missing := [name for name in OUTCOMES if name not in named]:
            raise InputError(f"No utility for {', '.join(missing)}. Write all four: {_EXAMPLE}.")
        refined = {
            _cell(tuple(piece.strip() for piece in name.split(":"))): u
            for name, u in named.items()
            if name not in OUTCOMES
        }
        return cls(named["tp"], named["fn"], named["fp"], named["tn"], refined)

    def to_dict(self) -> dict[str, Any]:
        """JSON values; each refined cell is a list of decision, predicted, actual and utility."""
        generic = {name: getattr(self, name) for name in OUTCOMES}
        return generic | {"refined": [[*cell, u] for cell, u in self.refined.items()]}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        refined = {(v, p, a): u for v, p, a, u in values.get("refined", ())}
        return cls(values["tp"], values["fn"], values["fp"], values["tn"], refined)

    def net_gain(self, *, tp: float, fn: float, fp: float, tn: float) -> float:
        """Expected utility with the gate minus that without it, per case, from the four counts."""
        self._check_counts(tp, fn, fp, tn)
        if_right, if_wrong = np.round([self.fn - self.tp, self.tn - self.fp], _GAIN_DECIMALS)
        return round(float(fn * if_right + tn * if_wrong), _GAIN_DECIMALS) / (tp + fn + fp + tn)

    def delivered(self, *, tp: float, fn: float, fp: float, tn: float) -> float:
        """What the whole decision is worth per case, from the four counts.

        Every rejection is worth the same, since nobody acts on a rejected answer. So, unlike net
        gain, this can compare models that have different classifiers.
        """
        self._check_counts(tp, fn, fp, tn)
        rejection = self.break_even * self.fn + (1 - self.break_even) * self.tn
        return (tp * self.tp + fp * self.fp + (fn + tn) * rejection) / (tp + fn + fp + tn)

    @property
    def break_even(self) -> float:
        """The chance of being right at which accepting and rejecting are worth the same."""
        saved, lost = self.tn - self.fp, self.tp - self.fn
        stake = round(saved + lost, _GAIN_DECIMALS)
        return min(max(saved / stake, 0.0), 1.0) if stake else 0.5

    @property
    def by_class(self) -> bool:
        """Whether an outcome's worth depends on the classes."""
        return bool(self.refined)

    @property
    def named_classes(self) -> set[str]:
        return {name for _, *pair in self.refined for name in pair}

    def table(self, classes: Iterable[object]) -> NDArray[np.float64]:
        """The utilities by decision (0 accepts, 1 rejects), predicted class and actual class."""
        position = {str(name): index for index, name in enumerate(classes)}
        spellings = Spellings(position)
        right = np.eye(len(position), dtype=bool)
        table = np.stack([np.where(right, self.tp, self.fp), np.where(right, self.fn, self.tn)])
        for (decision, *names), u in self.refined.items():
            predicted, actual = map(spellings.match, names)
            if predicted is not None and actual is not None:
                table[DECISIONS.index(decision), position[predicted], position[actual]] = u
        return table

    def unknown_classes(self, classes: Iterable[str]) -> list[str]:
        """The classes that the utilities name, and that are not among these."""
        spellings = Spellings(classes)
        return sorted(name for name in self.named_classes if spellings.match(name) is None)

    def values_like(self, other: "Utilities") -> bool:
        """Whether both give every outcome the same utility, however they were stated."""
        classes = [*(self.named_classes | other.named_classes), "\0one", "\0other"]
        return bool(np.allclose(self.table(classes), other.table(classes), rtol=0, atol=1e-12))

    def gains(self, classes: Iterable[object]) -> NDArray[np.float64]:
        """What rejecting gains over accepting, by predicted class and actual class."""
        accept, reject = self.table(classes)
        gains: NDArray[np.float64] = np.round(reject - accept, _GAIN_DECIMALS)
        return gains

    def deliveries(self, classes: Iterable[object]) -> NDArray[np.float64]:
        """The `table`, with each rejection valued as if its answer were right at `break_even`."""
        table = self.table(classes)
        if_right, others = table[1].diagonal().copy(), len(table[1]) - 1
        if_wrong = (table[1].sum(axis=0) - if_right) / others if others else self.tn
        rejection = self.break_even * if_right + (1 - self.break_even) * if_wrong
        table[1] = np.round(rejection, _GAIN_DECIMALS)
        return table

    def warnings(self) -> list[str]:
        """What is unusual about these utilities, in plain words. They are allowed all the same."""
        if self.tp == self.fn == self.fp == self.tn and not self.refined:
            return ["All four utilities are equal, so no gate can gain or lose anything."]
        unusual = {
            "Accepting a right answer is worth no more than accepting a wrong one.": (
                self.tp <= self.fp
            ),
            "Rejecting a right answer is worth at least as much as accepting it.": (
                self.fn >= self.tp
            ),
            "Rejecting a wrong answer is worth no more than accepting it.": self.tn <= self.fp,
        }
        return [sentence for sentence, holds in unusual.items() if holds]

    def class_warnings(self, classes: Sequence[str]) -> list[str]:
        """What these utilities leave unsaid about a model's classes."""
        return []

    def _check_counts(self, *counts: float) -> None:
        if self.by_class:
            raise InputError("Four counts cannot value refined utilities, which depend on classes.")
        if not (min(counts) >= 0 and sum(counts) > 0):
            raise InputError("The counts must hold at least one case, and none may be negative.")


def _utility(value: object, name: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"The utility {name} is {value!r}; it must be a number from 0 to 1.")
    return float(value) + 0.0  # Adding zero turns −0.0 into 0.0.


def _cell(key: object) -> Cell:
    if not isinstance(key, tuple) or len(key) != 3 or key[0] not in DECISIONS:
        raise InputError(
            f"{key!r} is not a refined outcome: give accept or reject, then the predicted class, "
            "then the actual class."
        )
    return key[0], str(key[1]), str(key[2])


DEFAULT_UTILITIES = Utilities(tp=1, fn=0.35, fp=0, tn=0.85)
"""The utilities of the paper's glass and yeast studies."""
