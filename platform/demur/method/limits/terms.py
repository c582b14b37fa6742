"""The limits that a team sets on a gate, and the account of whether a fitted gate keeps them."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BeforeValidator, ValidationInfo, field_validator

from demur.method.limits.promises import Promised
from demur.method.state import Stored
from demur.specs.base import Spec, as_share
from demur.specs.fields import option
from demur.wording import counted, percent

Share = Annotated[float | None, BeforeValidator(as_share)]

_MOST_GROUPS_NAMED = 3


class Limits(Spec):
    max_rejected: Annotated[Share, option("Limits", "Most that reviewers can take")] = None
    """The largest share of cases that may be rejected, as in 0.08 or 8%."""
    max_error: Annotated[Share, option("Limits", "Most errors to promise")] = None
    """The largest share of wrong answers among the accepted ones, as in 0.05 or 5%."""
    confidence: Annotated[
        float, BeforeValidator(as_share), option("Limits", "Confidence of that promise")
    ] = 0.95
    """How sure the promise about errors must be."""

    @field_validator("max_rejected", "max_error", "confidence")
    @classmethod
    def _within_range(cls, share: float | None, info: ValidationInfo) -> float | None:
        if share is not None and not 0 <= share <= 1:
            hint = f". For {share:g} percent, write {share / 100:g}" if 1 < share <= 100 else ""
            raise ValueError(f"{share:g} is not a share from 0 to 1{hint}")
        if info.field_name == "max_error" and share is not None and not 1e-9 <= share < 1:
            raise ValueError("no sample can promise 0, and 1 promises nothing. Give one between")
        if info.field_name == "confidence" and not 0.5 <= (share or 0) < 1:
            raise ValueError("it must be at least 0.5, and below 1")
        return share

    @property
    def limited(self) -> bool:
        return self.max_rejected is not None or self.max_error is not None


@dataclass(frozen=True, eq=False)
class Attained(Stored):
    """What the cut attains for all cases, or for one `group`, on the `rows` that set it."""

    tag = "attained"

    group: str
    rows: int
    fault: Literal["conflict", "too few rows", "unattainable"] | None = None
    error_bound: float | None = None
    """The accepted error that can be promised at the cut, if `max_error` cannot."""
    rejected_for_error: float | None = None
    """The share that would have to be rejected to promise `max_error`, if that is too many."""
    rows_needed: int | None = None
    """About how many rows the fit would need in all, for the promise to be likely."""
    least_error_bound: float | None = None
    """What could be promised within the capacity at any cost, if that is much less."""
    independent: int | None = None
    """How many rows could be tested, if weights or clusters left far fewer than there were."""
    held_by_ties: float | None = None
    """The share rejected, if tied scores keep it well below the capacity."""


@dataclass(frozen=True, eq=False)
class LimitsKept(Stored):
    """A gate's limits, and whether it keeps them. Of two that conflict, it keeps `max_rejected`."""

    tag = "limits"

    max_rejected: float | None = None
    max_error: float | None = None
    confidence: float = 0.95
    parts: tuple[Attained, ...] = ()

    @property
    def met(self) -> bool:
        return not any(part.fault for part in self.parts)

    @property
    def by_group(self) -> bool:
        return any(part.group for part in self.parts)

    @property
    def promised(self) -> Promised:
        """Without a capacity, what cannot be vouched for is rejected, so the promise stands."""
        stands = self.met or self.max_rejected is None
        rows = sum(part.rows for part in self.parts)
        return Promised(self.max_rejected, self.max_error if stands else None, self.by_group, rows)

    @property
    def summary(self) -> str:
        """What the gate promises, and what it cannot, in sentences."""
        where, said = " in each group" if self.by_group else "", []
        if self.max_rejected is not None:
            said.append(f"At most {percent(self.max_rejected)} of cases go to review{where}.")
        if held := [part.held_by_ties for part in self.parts if part.held_by_ties is not None]:
            few = f"only {held[0]:.1%} do" if held[0] else "none does"
            few = f"far fewer do in {counted(len(held), 'group')}" if where else few
            said.append(f"So many cases have the same score that {few}.")
        if self.max_error is None:
            return " ".join(said)
        faulty = sorted((part for part in self.parts if part.fault), key=lambda part: -part.rows)
        if len(faulty) < len(self.parts):
            said.append(
                f"With {percent(self.confidence)} confidence, at most {percent(self.max_error)} of "
                f"the accepted answers are wrong{where}{', but for those below' if faulty else ''}."
            )
        said += [self._unmet(part, self.max_error) for part in faulty[:_MOST_GROUPS_NAMED]]
        if more := len(faulty[_MOST_GROUPS_NAMED:]):
            said.append(f"Nor can it be promised for {counted(more, 'smaller group')}.")
        if faulty and self.max_rejected is None:
            said.append(f"So every case{' of those groups' if where else ''} is rejected.")
        return " ".join(said)

    def _unmet(self, part: Attained, max_error: float) -> str:
        limit = f"at most {percent(max_error)} errors"
        where = f" where {part.group}" if part.group else ""
        if part.fault == "conflict":
            share = part.rejected_for_error
            more = "more" if share is None else f"about {share:.1%} of"
            said = f"The limits conflict{where}: to promise {limit}, {more} cases need a review."
        elif part.fault == "too few rows":
            said = (
                f"There are too few rows to promise {limit}{where}: it would take about "
                f"{part.rows_needed:,} to fit on."
            )
            if part.independent is not None:
                said += (
                    f" Unequal weights or groups of rows left only {part.independent:,} to test."
                )
        else:
            said = f"Even the most trusted answers are too often wrong to promise {limit}{where}."
        if part.error_bound is None:
            return said
        said += f" Within the capacity, this model can promise at most {part.error_bound:.1%}"
        least = part.least_error_bound
        return f"{said}, and a dearer one about {least:.1%}." if least else f"{said}."
