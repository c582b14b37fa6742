"""A report's results in the money of its profile, per case and at the team's volume."""

from demur.experiment.report import Estimate, HeldOut, Part, Report
from demur.method.money import CostScale, Per
from demur.wording import amount, quoted

_USUAL_VOLUME = 1000


class Costs(Part):
    """What the model and each simpler decision cost, over some number of cases."""

    model: HeldOut
    constant: float
    no_review: float
    """The best answers, with nothing reviewed."""
    review_all: float
    saved_by_review: Estimate | None
    """`no_review` less `model`. It is None for a run that did not seek the best answers."""


class MoneyFigures(Part):
    currency: str
    volume: int
    per: Per | None
    """None if the profile gives no volume. `at_volume` is then for 1,000 cases."""
    per_case: Costs
    at_volume: Costs
    summary: str

    @property
    def period(self) -> str:
        cases = f"{self.volume:,} cases"
        return f"a {self.per}, at {cases}" if self.per else f"per {cases}"

    def lines(self, report: Report) -> list[tuple[str, float, float]]:
        """The model and each simpler decision, with its cost per case and at the volume."""
        titles = (
            "This model",
            "Best with no review" if report.no_review else "No review",
            f"Always answering {quoted(report.alternatives.constant_class)}",
            "Reviewing everything",
        )
        both = (
            (c.model.held_out, c.no_review, c.constant, c.review_all)
            for c in (self.per_case, self.at_volume)
        )
        return list(zip(titles, *both, strict=True))


def in_money(report: Report, scale: CostScale) -> MoneyFigures:
    volume = scale.volume or _USUAL_VOLUME
    figures = MoneyFigures(
        currency=scale.currency,
        volume=volume,
        per=scale.per if scale.volume else None,
        per_case=_costs(report, scale, 1),
        at_volume=_costs(report, scale, volume),
        summary="",
    )
    return figures.model_copy(update={"summary": _summary(figures, report)})


def _costs(report: Report, scale: CostScale, cases: int) -> Costs:
    def cost(utility: float) -> float:
        return scale.cost(utility) * cases

    own, others, best = report.delivered, report.alternatives, report.no_review
    low, high = (None if end is None else cost(end) for end in (own.high, own.low))
    saved = best and {name: x and x * scale.spread * cases for name, x in best.saved}
    return Costs(
        model=HeldOut(held_out=cost(own.held_out), low=low, high=high),
        constant=cost(others.constant),
        no_review=cost(best.delivered if best else others.accept_all),
        review_all=cost(others.reject_all),
        saved_by_review=saved and Estimate(**saved),
    )


def _summary(figures: MoneyFigures, report: Report) -> str:
    costs, currency = figures.per_case, figures.currency
    said = (
        f"The whole decision costs {amount(costs.model.held_out, currency)} a case"
        f"{_bounds(costs.model.estimate)}, which is "
        f"{amount(figures.at_volume.model.held_out, currency)} {figures.period}."
    )
    if (saved := costs.saved_by_review) is None or not (saved.value or report.rejection_rate):
        return said
    best = f"the best answers with no review, which cost {amount(costs.no_review)}"
    if saved.value < 0:
        dearer = report.no_review and report.no_review.over_own
        cause = ", since its answers are dearer" if dearer and dearer.value > 0 else ""
        return f"{said} That is {amount(-saved.value)} a case more than {best}{cause}."
    return (
        f"{said} Reviewing {report.rejection_rate:.1%} of the cases saves {amount(saved.value)} a "
        f"case{_bounds(saved)} against {best}."
    )


def _bounds(figure: Estimate) -> str:
    if figure.low is None or figure.high is None:
        return ""
    return f" (95% interval {amount(figure.low)} to {amount(figure.high)})"
