"""Side-by-side timing, and the table of ratios against their targets."""

import os
import platform
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rich.console import Console
from rich.table import Table


@dataclass(frozen=True)
class Figure:
    """A measured value, which should be at least `target`, or at most if `at_most`.

    Without a target, it is only reported.
    """

    name: str
    value: float
    target: float | None
    detail: str = ""
    at_most: bool = False

    @property
    def met(self) -> bool:
        if self.target is None:
            return True
        return self.value <= self.target if self.at_most else self.value >= self.target


def seconds(work: Callable[[], object]) -> float:
    """The wall time of one call."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def side_by_side(*works: Callable[[], object], rounds: int = 5) -> list[float]:
    """The least time of each, in seconds. They take turns, so that all meet the same noise."""
    times = [[seconds(work) for work in works] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def report(title: str, figures: Iterable[Figure]) -> int:
    """Print the figures, and return an exit status: 1 if any missed its target."""
    table = Table("Figure", "Measured", "Target", "", "Detail", title=title)
    table.caption = (
        f"{platform.machine()}, {os.cpu_count()} CPUs, Python {platform.python_version()}"
    )
    missed = False
    for figure in figures:
        missed |= not figure.met
        value = f"{figure.value:,.0f}" if figure.value >= 100 else f"{figure.value:.3g}"
        target = verdict = ""
        if figure.target is not None:
            target = f"{'≤' if figure.at_most else '≥'} {figure.target:,g}"
            verdict = "met" if figure.met else "MISSED"
        table.add_row(figure.name, value, target, verdict, figure.detail)
    Console(width=140).print(table)
    return int(missed)
