"""What a gate reads of a case, with its metafeatures."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demur.method.exporting.graph import Value, joined
from demur.method.metafeatures import DEFAULT_Q, METAFEATURES, RATIO_CAP


@dataclass(frozen=True, eq=False)
class Cases:
    """The twin of `Evidence`."""

    probabilities: Value
    classes: int
    answers: Value
    inputs: Value | None = None
    groups: Value | None = None

    @cached_property
    def confidence(self) -> Value:
        return self.probabilities.at(self.answers)

    def ranked(self, rank: int) -> Value:
        """The probability at a rank that counts from 0, or 0 if there are too few classes."""
        return (
            self._ascending.columns(-1 - rank) if rank < self.classes else self.answers.filled(0.0)
        )

    def metafeatures(self, *names: str, undefined: float = np.nan) -> Value:
        least = {each.name: each.least_classes for each in METAFEATURES}
        return joined(
            *(
                self._all[name] if self.classes >= least[name] else self.answers.filled(undefined)
                for name in names
            )
        )

    @cached_property
    def _ascending(self) -> Value:
        return self.probabilities.ascending(self.classes)

    @cached_property
    def _all(self) -> dict[str, Value]:
        k, p, own = self.classes, self._ascending, self.confidence
        p1, p2, p3, p4, p5, p6 = map(self.ranked, range(6))
        low = p.columns(max(math.ceil(DEFAULT_Q * k - 1e-9), 1) - 1)
        high = p.columns(math.ceil((1 - DEFAULT_Q) * k - 1e-9) - 1)

        def entropy(first: int, past: int) -> Value:
            some = p.columns(*range(first, past))
            shares = some.op("Div", total := some.total())
            terms: Value = ((some > 0.0) & (some < total)).choose(-(shares * shares.log()), 0.0)
            return terms.total().op("Div", math.log(max(past - first, 2)))

        return {
            "entropy": entropy(0, k),
            "share_above_uniform": (p > 1 / k).cast(np.float64).total() / float(k),
            "quantile_range": high - low,
            "total_to_quantile": high.equals(p1).choose(1.0, (p <= high).choose(p, 0.0).total()),
            "highest": own,
            "margin": (own < p1).choose(own - p1, p1 - p2),
            "first_over_second": _ratio(p1, p2),
            "first_over_third": _ratio(p1, p3),
            "second_highest": p2,
            "first_over_next_two": _ratio(p1, p2 + p3),
            "third_highest": p3,
            "top_three_total": p4.equals(0.0).choose(1.0, p1 + p2 + p3),
            "margin_ratio": _ratio(p1 - p2, p2 - p3),
            "top_three_over_next_three": _ratio(p1 + p2 + p3, p4 + p5 + p6),
            "top_three_entropy": entropy(max(k - 3, 0), k),
            "entropy_without_highest": entropy(0, k - 1),
        }


def _ratio(above: Value, below: Value) -> Value:
    capped = above.op("Greater", 0.0).choose(RATIO_CAP, 1.0)
    return above.op("GreaterOrEqual", RATIO_CAP * below).choose(capped, above / below)
