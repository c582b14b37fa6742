"""A request for a new version of a profile: from money, utilities, costs or lotteries."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from demur.method.elicitation import Choice, Interview, all_cells, interview, outcomes_to_ask
from demur.method.money import LONGEST_CURRENCY, CostScale, Money, Per, utilities_from
from demur.method.utilities import OUTCOMES, Utilities
from demur.specs.base import Name, Spec, Text, as_share

MOST_CLASSES = 30
"""How many classes a form or an interview refines. Typed utilities in the API have no limit."""

CellSpec = tuple[Literal["accept", "reject"], Text, Text]
OutcomeSpec = Literal["tp", "fn", "fp", "tn"] | CellSpec
Amount = Annotated[float, Field(ge=-1e15, le=1e15)]


class MoneySpec(Spec):
    """What mistakes and reviews cost. Give `wrong`, `mistake` or both."""

    review: float = Field(title="A review costs")
    """What it costs to have a person decide one case."""
    mistake: float | None = Field(default=None, title="Any other mistake costs")
    """The cost of each mistake that has none of its own."""
    wrong: dict[Text, float | dict[Text, float]] = Field(default={}, title="A wrong answer costs")
    """For each answer, its cost when it is wrong, or its cost for each actual class."""
    reviewer_accuracy: Annotated[float, BeforeValidator(as_share)] = Field(
        default=1.0, title="Reviewers' accuracy"
    )
    """The share of their decisions that are right, as in 0.98 or 98%."""
    currency: Text = Field(default="", title="Currency")
    """Such as EUR, $ or minutes."""
    volume: int | None = Field(default=None, title="Number of cases")
    """How many you decide in each period, to show what that costs."""
    per: Per = Field(default="month", title="In each")
    """The period of that number."""

    @model_validator(mode="after")
    def _valid(self) -> Self:
        self.build()
        return self

    @classmethod
    def of(cls, money: Money) -> Self:
        return cls.parse(money.to_dict()["money"])

    def build(self) -> Money:
        return Money(**self.model_dump())


class UtilitiesSpec(Spec):
    """`Utilities` as JSON. Each refined cell is a decision, two classes and a utility."""

    tp: float = Field(title="TP", description=OUTCOMES["tp"])
    fn: float = Field(title="FN", description=OUTCOMES["fn"])
    fp: float = Field(title="FP", description=OUTCOMES["fp"])
    tn: float = Field(title="TN", description=OUTCOMES["tn"])
    refined: list[tuple[Text, Text, Text, float]] = Field(default=[])
    money: MoneySpec | None = Field(default=None, exclude_if=lambda money: money is None)
    """The costs that the utilities follow from, if the profile was stated in money."""

    @model_validator(mode="after")
    def _valid(self) -> "UtilitiesSpec":
        _refuse_repeats(self.refined)
        built = self.build()
        if self.money and (
            self.refined or any(abs(getattr(self, n) - getattr(built, n)) > 1e-9 for n in OUTCOMES)
        ):
            raise ValueError("These utilities do not follow from that money. Give only one of them")
        return self

    @property
    def by_class(self) -> bool:
        return bool(self.refined or (self.money and self.money.wrong))

    @classmethod
    def of(cls, utilities: Utilities) -> "UtilitiesSpec":
        return cls.parse(utilities.to_dict())

    def build(self) -> Utilities:
        return utilities_from(self.model_dump())


class CostsSpec(Spec):
    """What one case of each outcome costs. A benefit is a negative cost."""

    tp: Amount = Field(title="TP", description=OUTCOMES["tp"])
    fn: Amount = Field(title="FN", description=OUTCOMES["fn"])
    fp: Amount = Field(title="FP", description=OUTCOMES["fp"])
    tn: Amount = Field(title="TN", description=OUTCOMES["tn"])
    refined: list[tuple[Text, Text, Text, Amount]] = Field(default=[])
    currency: Name = Field(title="Currency", description="Such as EUR, $ or minutes.")

    @model_validator(mode="after")
    def _valid(self) -> Self:
        _refuse_repeats(self.refined)
        if len(self.currency) > LONGEST_CURRENCY:
            raise ValueError(f"A currency has at most {LONGEST_CURRENCY} characters")
        if not self.spread:
            raise ValueError("All costs are equal, so no gate can save anything")
        self.build()
        return self

    @property
    def amounts(self) -> list[float]:
        return [self.tp, self.fn, self.fp, self.tn, *(cell[-1] for cell in self.refined)]

    @property
    def spread(self) -> float:
        """What one unit of utility is worth."""
        return max(self.amounts) - min(self.amounts)

    @property
    def scale(self) -> CostScale:
        return CostScale(max(self.amounts), self.spread, self.currency)

    def build(self) -> Utilities:
        """The cheapest outcome gets 1 and the dearest 0."""
        dearest, spread = max(self.amounts), self.spread
        tp, fn, fp, tn, *rest = ((dearest - cost) / spread for cost in self.amounts)
        return Utilities(
            tp, fn, fp, tn, dict(zip((c[:3] for c in self.refined), rest, strict=True))
        )


class LotteriesSpec(Spec):
    """The answers to the lottery questions, in the order in which they were asked."""

    classes: list[Text] = Field(default=[], max_length=MOST_CLASSES)
    refined: list[CellSpec] = Field(default=[], max_length=200)
    """The outcomes to ask about one by one: decision, predicted and actual class."""
    best: OutcomeSpec
    worst: OutcomeSpec
    choices: list[Choice] = []
    """The sure outcome, the lottery, or both the same."""

    @model_validator(mode="after")
    def _valid(self) -> Self:
        if not set(self.refined) <= set(all_cells(self.classes)):
            raise ValueError("A refined outcome names a class that is not among the classes")
        self.interview()
        return self

    def interview(self) -> Interview:
        outcomes = outcomes_to_ask(self.classes, self.refined)
        return interview(outcomes, self.best, self.worst, self.choices)


class ProfileSpec(Spec):
    """Give one of `money`, `utilities`, `costs` and `lotteries`."""

    name: Name = Field(title="Name", description="An existing name gets a new version.")
    money: MoneySpec | None = None
    utilities: UtilitiesSpec | None = None
    costs: CostsSpec | None = None
    lotteries: LotteriesSpec | None = None
    rationale: Text = Field(
        default="", max_length=20_000, title="Rationale", description="Why these utilities?"
    )

    @model_validator(mode="after")
    def _valid(self) -> Self:
        self.build()
        return self

    def build(self) -> Utilities:
        given = [part for part in (self.money, self.utilities, self.costs, self.lotteries) if part]
        if len(given) != 1:
            raise ValueError("Give exactly one of money, utilities, costs and lotteries")
        if not isinstance(given[0], LotteriesSpec):
            return given[0].build()
        if (utilities := given[0].interview().utilities) is None:
            raise ValueError("Some lottery questions are still to be answered")
        return utilities


def _refuse_repeats(refined: list[tuple[str, str, str, float]]) -> None:
    seen = set()
    for *cell, _ in refined:
        if tuple(cell) in seen:
            raise ValueError(f"The refined outcome {', '.join(cell)} is given twice")
        seen.add(tuple(cell))
