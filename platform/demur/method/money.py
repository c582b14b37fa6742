"""Utilities that are stated in money: what a mistake costs, and what a review costs."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np

from demur.errors import InputError
from demur.method.arrays import Floats
from demur.method.intervals import Interval
from demur.method.utilities import Cell, Utilities
from demur.values import Spellings, as_text
from demur.wording import amount, listed, percent, quoted

Per = Literal["day", "week", "month", "year"]

EXAMPLE = "wrong:yes=400,wrong:no=60,review=25"
LONGEST_CURRENCY = 12

_LARGEST = 1e15
_FIELDS = ("review", "mistake", "reviewer_accuracy", "currency", "volume", "per")


class CostScale(NamedTuple):
    """What utilities stand for in money: 0 costs `dearest`, and 1 costs `spread` less."""

    dearest: float
    spread: float
    currency: str
    volume: int | None = None
    per: Per = "month"

    def cost(self, utility: float) -> float:
        return round(self.dearest - utility * self.spread, 12) + 0.0

    def at_volume(self, cost: float) -> str:
        """Such as "2,300 EUR a month", or nothing if the volume is unknown."""
        return f"{amount(cost * self.volume, self.currency)} a {self.per}" if self.volume else ""

    def costs(self, worth: Interval) -> Interval:
        low, high = (None if end is None else self.cost(end) for end in (worth.high, worth.low))
        return Interval(self.cost(worth.value), low, high)


@dataclass(frozen=True, kw_only=True)
class Money(Utilities):
    """Utilities from what mistakes and reviews cost. A right answer that is accepted is free.

    >>> money = Money(wrong={"yes": 400, "no": 60}, review=25)
    >>> money.costs(["no", "yes"])  # By decision, answer and actual class.
    array([[[  0.,  60.],
            [400.,   0.]],
    <BLANKLINE>
           [[ 25.,  25.],
            [ 25.,  25.]]])

    `wrong` maps an answer to what it costs when it is wrong, or to a mapping from each actual class
    to that cost. `mistake` is the cost of any mistake that `wrong` does not list; without it, such
    a mistake costs as much as the dearest. A reviewer is right with the chance `reviewer_accuracy`,
    and otherwise gives any of the other classes, at that mistake's cost. `volume` is the number of
    cases `per` day, week, month or year, and serves only to scale the results.
    """

    review: float
    mistake: float | None = None
    wrong: Mapping[Any, Any] = field(default_factory=dict, hash=False)
    reviewer_accuracy: float = 1.0
    currency: str = ""
    volume: int | None = None
    per: Per = "month"

    tp: float = field(init=False, repr=False)
    fn: float = field(init=False, repr=False)
    fp: float = field(init=False, repr=False)
    tn: float = field(init=False, repr=False)
    refined: Mapping[Cell, float] = field(init=False, repr=False, hash=False)

    def __post_init__(self) -> None:
        checked = {
            "review": _cost(self.review, "a review"),
            "mistake": None if self.mistake is None else _cost(self.mistake, "a mistake"),
            "wrong": _by_answer(self.wrong),
            "reviewer_accuracy": _accuracy(self.reviewer_accuracy),
            "volume": _volume(self.volume),
        }
        vars(self).update(checked)
        self._check_whole()
        rejected = self.review + (1 - self.reviewer_accuracy) * self._unlisted
        fp, fn = (1 - cost / self.scale.dearest for cost in (self._unlisted, rejected))
        vars(self).update(tp=1.0, fn=fn, fp=fp, tn=fn, refined={})

    def __str__(self) -> str:
        named: dict[str, object] = {":".join(["wrong", *key]): c for key, c in self._listed}
        usual = {"reviewer_accuracy": 1, "currency": "", "per": "month"}
        named |= {n: given for n in _FIELDS if (given := getattr(self, n)) != usual.get(n)}
        return ",".join(f"{name}={as_text(given)}" for name, given in named.items())

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read "wrong:yes=400,wrong:no=60,review=25". A pair of classes is "wrong:yes:no=400"."""
        named: dict[str, Any] = {}
        for part in filter(str.strip, text.replace(";", ",").split(",")):
            name, _, given = part.rpartition("=")
            first, *classes = (piece.strip() for piece in name.split(":"))
            first = first.lower().replace("-", "_").replace(" ", "_")
            first = "mistake" if first == "wrong" and not classes else first
            if not (first == "wrong" and len(classes) < 3 if classes else first in _FIELDS):
                raise InputError(
                    f"Cannot read {quoted(part.strip())}. Write costs as {EXAMPLE}, with a point "
                    f"for decimals. The other names are {', '.join(_FIELDS[1:])}."
                )
            *path, last = first, *classes
            holder = named
            for key in path:
                holder = holder.setdefault(key, {})
            if not isinstance(holder, dict) or last in holder:
                raise InputError(f"{quoted(name.strip())} is given twice.")
            holder[last] = given.strip() if first in ("currency", "per") else _number(given)
        if "review" not in named:
            raise InputError(f"Say what a review costs, as in {EXAMPLE}.")
        return cls(**named)

    def in_words(self) -> str:
        """Such as "Wrong 'yes' 400, wrong 'no' 60, review 25 EUR"."""
        said = [f"wrong {' for '.join(map(repr, key))} {as_text(c)}" for key, c in self._listed]
        if self.mistake is not None:
            said.append(f"{'other mistakes' if said else 'mistake'} {as_text(self.mistake)}")
        said.append(f"review {as_text(self.review)} {self.currency}".strip())
        if self.reviewer_accuracy < 1:
            said.append(f"reviewers {percent(self.reviewer_accuracy)} right")
        if self.volume:
            said.append(f"{self.volume} a {self.per}")
        text = ", ".join(said)
        return text[0].upper() + text[1:]

    def to_dict(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in (*_FIELDS, "wrong")}
        return super().to_dict() | {"money": own}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        return cls(**values["money"])

    @property
    def by_class(self) -> bool:
        return bool(self.wrong)

    @property
    def named_classes(self) -> set[str]:
        return {name for key, _ in self._listed for name in key}

    @property
    def scale(self) -> CostScale:
        worst = self._dearest_mistake
        dearest = max(worst, self.review + (1 - self.reviewer_accuracy) * worst)
        return CostScale(dearest, dearest, self.currency, self.volume, self.per)

    def costs(self, classes: Iterable[object]) -> Floats:
        """The costs by decision (0 accepts, 1 rejects), answer and actual class."""
        accepted = np.nan_to_num(self._given(classes), nan=self._unlisted)
        by_reviewer = accepted.sum(axis=0) / max(len(accepted) - 1, 1)
        rejected = self.review + (1 - self.reviewer_accuracy) * by_reviewer
        return np.stack([accepted, np.broadcast_to(rejected, accepted.shape)])

    def table(self, classes: Iterable[object]) -> Floats:
        return 1 - self.costs(classes) / self.scale.dearest

    def class_warnings(self, classes: Sequence[str]) -> list[str]:
        lacking = np.isnan(self._given(classes).sum(axis=1)) & (self.mistake is None)
        names = listed(name for name, lacks in zip(classes, lacking, strict=True) if lacks)
        said = f"No cost is given for a wrong {names}, so it counts as the dearest mistake."
        return [said] if names else []

    def warnings(self) -> list[str]:
        unusual = {
            "A review costs at least as much as any mistake, so it never pays.": (
                self.review >= self.reviewer_accuracy * self._dearest_mistake
            ),
            "A review is free and never wrong, so only a limit keeps it from taking every case.": (
                not self.review and self.reviewer_accuracy == 1
            ),
        }
        return [sentence for sentence, holds in unusual.items() if holds]

    @property
    def _listed(self) -> Iterator[tuple[tuple[str, ...], float]]:
        """Each cost in `wrong`, under its answer and any actual class."""
        for answer, given in self.wrong.items():
            if isinstance(given, dict):
                yield from (((answer, actual), cost) for actual, cost in given.items())
            else:
                yield (answer,), given

    @property
    def _dearest_mistake(self) -> float:
        return max([self.mistake or 0.0, *(cost for _, cost in self._listed)])

    @property
    def _unlisted(self) -> float:
        return self._dearest_mistake if self.mistake is None else self.mistake

    def _given(self, classes: Iterable[object]) -> Floats:
        """The costs in `wrong` by answer and actual class, with NaN where it has none."""
        position = {str(name): index for index, name in enumerate(classes)}
        spellings, given = Spellings(position), np.full((len(position),) * 2, np.nan)
        for key, cost in self._listed:
            if len(found := [m for m in map(spellings.match, key) if m is not None]) == len(key):
                given[tuple(position[name] for name in found)] = cost
        np.fill_diagonal(given, 0)
        return given

    def _check_whole(self) -> None:
        if self.mistake is None and len(self.wrong) < 2:
            raise InputError(
                "Say what each mistake costs: give each class its cost as a wrong answer, or give "
                "one cost for any mistake."
            )
        if not self._dearest_mistake:
            raise InputError("Every mistake is free, so there is nothing to decide.")
        if not isinstance(self.currency, str) or len(self.currency) > LONGEST_CURRENCY:
            raise InputError(f"A currency is text of at most {LONGEST_CURRENCY} characters.")
        if self.per not in get_args(Per):
            raise InputError(f"per is {self.per!r}; it must be one of {', '.join(get_args(Per))}.")


def scale_of(utilities: Utilities) -> CostScale | None:
    return utilities.scale if isinstance(utilities, Money) else None


def utilities_from(values: Mapping[str, Any]) -> Utilities:
    """The `Money` or the `Utilities` whose `to_dict` gave these values."""
    return (Money if values.get("money") else Utilities).from_dict(values)


def refuse_unknown_classes(utilities: Utilities, classes: Sequence[str]) -> None:
    """Costs for `yes` would silently be left unused on a table whose classes are 0 and 1."""
    if isinstance(utilities, Money) and (strangers := utilities.unknown_classes(classes)):
        raise InputError(
            f"The costs name {listed(strangers)}, but the classes are {listed(classes)}."
        )


def _number(text: str) -> float | str:
    """A number or a percentage. Other text is left as it is, to be refused under its name."""
    try:
        return float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
    except ValueError:
        return text.strip()


def _cost(given: object, of: str) -> float:
    if not isinstance(given, Real) or math.isnan(cost := float(given)):
        raise InputError(f"The cost of {of} is {given!r:.60}, which is not a number.")
    if cost < 0:
        raise InputError(f"The cost of {of} is {as_text(cost)}, but a cost cannot be negative.")
    if cost > _LARGEST:
        raise InputError(f"The cost of {of} is {cost:g}, but can be {_LARGEST:g} at most.")
    return cost + 0.0


def _by_answer(wrong: object) -> dict[str, float | dict[str, float]]:
    if not isinstance(wrong, Mapping):
        raise InputError(
            f"wrong is {wrong!r:.60}; it must map each answer to a cost. For one cost of every "
            "mistake, give mistake."
        )
    checked: dict[str, float | dict[str, float]] = {}
    for answer, given in zip(_names(wrong), wrong.values(), strict=True):
        of = f"a wrong {quoted(answer)}"
        if not isinstance(given, Mapping):
            checked[answer] = _cost(given, of)
        elif answer in (actual := _names(given)):
            raise InputError(f"Answering {quoted(answer)} for {quoted(answer)} is no mistake.")
        else:
            checked[answer] = dict(zip(actual, (_cost(c, of) for c in given.values()), strict=True))
    return checked


def _names(costs: Mapping[Any, Any]) -> list[str]:
    names = list(map(as_text, costs))
    if "" in names or len(set(map(Spellings([]).spell, names))) < len(names):
        raise InputError("Each cost of a wrong answer needs a class, and each class one cost.")
    return names


def _accuracy(given: object) -> float:
    if not isinstance(given, Real) or not 0 < float(given) <= 1:
        raise InputError(
            f"The reviewers' accuracy is {given!r:.60}; it must be a share above 0 and up to 1, "
            "such as 0.98."
        )
    return float(given)


def _volume(given: object) -> int | None:
    if given is None:
        return None
    if not isinstance(given, Real) or not 1 <= float(given) <= _LARGEST or float(given) % 1:
        raise InputError(f"The volume is {given!r:.60}; it must be a whole number of cases from 1.")
    return int(float(given))
