"""The sums behind a model's figures, in so few terms that a reader can redo them."""

import numpy as np
import pandas as pd

from demur.experiment.report import Part
from demur.method.utilities import OUTCOMES, Utilities
from demur.method.valuation import Valuation, value


class Term(Part):
    """Held-out rows of one outcome that are all worth the same."""

    outcome: str
    cells: list[tuple[str, str]]
    """Their answers and actual classes, if the four generic utilities do not value them."""
    rows: int
    weight: float
    utility: float
    gain: float
    """`utility`, less what accepting the classifier's own answer would have been worth."""
    delivered: float


def terms_of(valuation: Valuation) -> list[Term]:
    cases, u = valuation.decisions, valuation.utilities
    generic = value(cases, Utilities(u.tp, u.fn, u.fp, u.tn))
    worth = {"utility": "expected", "gain": "gains", "delivered": "deliveries"}
    own, plain = (
        pd.DataFrame({name: getattr(each, field) for name, field in worth.items()}).round(12)
        for each in (valuation, generic)
    )
    names = np.array(cases.classes, dtype=object)
    rows = own.assign(
        outcome=cases.outcomes,
        refined=(own != plain).any(axis=1),
        weight=1.0 if cases.weights is None else cases.weights,
        answer=names[cases.answered],
        actual=names[cases.actual],
    )
    terms = []
    for _, group in rows.groupby(["outcome", "refined", *worth]):
        first, cells = group.iloc[0], set(zip(group["answer"], group["actual"], strict=True))
        terms.append(
            Term(
                outcome=list(OUTCOMES)[first["outcome"]],
                cells=sorted(cells) if first["refined"] else [],
                rows=len(group),
                weight=group["weight"].sum(),
                **{name: first[name] for name in worth},
            )
        )
    return terms
