"""Costs and groups, as `demur run` and `demur status` print them."""

from collections.abc import Sequence

from demur.cli.output import console, print_table
from demur.experiment.in_money import MoneyFigures
from demur.experiment.report import Report
from demur.method.gaps import SMALL_GROUP, Group
from demur.method.money import CostScale
from demur.wording import amount, with_bounds


def print_money(money: MoneyFigures, report: Report) -> None:
    console().print(money.summary + "\n")
    rows = [(title, amount(case), amount(volume)) for title, case, volume in money.lines(report)]
    print_table((money.currency, "A case", money.period.capitalize()), rows)
    console().print()


def print_groups(groups: Sequence[Group], gaps: Sequence[str], scale: CostScale | None) -> None:
    if not groups:
        return

    def cells(group: Group) -> list[str]:
        rates, worth = (group.rejection_rate, group.accepted_error), group.delivered
        told = [_stacked(with_bounds(*rate)) if rate else "unknown" for rate in rates]
        if worth and scale:
            return [*told, _stacked(with_bounds(*scale.costs(worth), amount))]
        return [*told, _stacked(with_bounds(*worth, "{:.3f}".format)) if worth else "unknown"]

    console().print("\nBy group, with 95% intervals", style="bold")
    print_table(
        ("Group", "Cases", "Rejected", "Accepted error", "Cost a case" if scale else "Delivered"),
        (
            (
                f"{g.column} {g.name}{' (small)' if g.cases < SMALL_GROUP else ''}",
                f"{g.cases:,}",
                *cells(g),
            )
            for g in groups
        ),
    )
    console().print("\n".join(gaps) + "\n")


def _stacked(figure: str) -> str:
    """With its interval on a second line, so that the table fits a terminal."""
    return figure.replace(" (", "\n").removesuffix(")")
