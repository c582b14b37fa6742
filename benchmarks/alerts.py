"""False alerts on unchanged streams, and how soon a rise in accepted error is caught.

./run python -m benchmarks.alerts

Each simulated deployment has a run of its own, whose promise, cut and histograms carry the sampling
error that a real run's do. Errors and rejections count as if read after every case, and drift is
read after every few hundred.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass

import click
import numpy as np
import pandas as pd

from benchmarks.timing import Figure, report
from demur.method.drift import Histogram
from demur.method.error_watch import Answers, Checks, rise_in_checks, rise_in_others
from demur.method.intervals import share_interval
from demur.method.limits.promises import capacity_allowed
from demur.method.sequential import SHARE_THRESHOLD, first_rise

CASES, ERROR, SHARE, CAPACITY, COLUMNS = 100_000, 0.1, 0.02, 0.1, 6


@dataclass(frozen=True)
class Habit:
    """The chances of a label: for a spot check, for a wrong answer, and for any accepted case."""

    returned: float = 1
    complaints: float = 0
    at_random: float = 0
    delay: int = 0
    """So many of the latest cases have drawn their complaints, but have not been reviewed."""
    complaint_delay: int = 0
    """So many of the latest cases have drawn only a fiftieth of their complaints."""


HABITS = {
    "spot checks alone": Habit(),
    "late spot checks, and complaints": Habit(returned=0.9, complaints=0.5, delay=10_000),
    "half of the spot checks, and complaints": Habit(returned=0.5, complaints=0.5),
    "late complaints, few spot checks": Habit(0.05, complaints=0.8, complaint_delay=20_000),
    "every label": Habit(at_random=1),
    "random labels, no spot checks": Habit(returned=0, at_random=0.3),
}


def promised(rng: np.random.Generator, held_out: int) -> float:
    """The upper end of a run's interval."""
    return share_interval(rng.random(held_out) < ERROR).high or 1


def raises_error(
    rng: np.random.Generator, limit: float, habit: Habit, error: float = ERROR, cases: int = CASES
) -> bool:
    wrong, flagged = rng.random(cases) < error, rng.random(cases) < SHARE
    review, complain, other = rng.random((3, cases))
    at_last, at_once = (
        (wrong & (complain < rate)) | (other < habit.at_random)
        for rate in (habit.complaints, habit.complaints / 50)
    )
    reviewed, checks, others = review < habit.returned, *map(np.flatnonzero, (flagged, ~flagged))
    gap = np.searchsorted(checks, others)
    between = [
        [np.bincount(gap, (seen & kind)[others], len(checks) + 1)[:-1] for kind in (~wrong, wrong)]
        for seen in (at_last, at_once)
    ]

    # Any rise in the whole sequence counts, however briefly it stood.
    read = wrong[others][at_last[others]] if not habit.returned else (wrong & at_last)[others]
    if first_rise(read, limit, SHARE_THRESHOLD):
        return True
    # A rise among spot checks stands for at least 100 of them, so these readings miss none.
    for end in range(1000, cases + 1, 1000):
        rows, places = others[: np.searchsorted(others, end)][-5000:], checks[checks < end]
        seen = np.where(rows < end - habit.complaint_delay, at_last[rows], at_once[rows])
        answers = Answers(seen, seen & wrong[rows], np.ones(len(rows)))
        if rise_in_others(answers, limit, at_random=False if habit.returned else None):
            return True
        old = places < end - habit.complaint_delay
        seen = np.where(old, at_last[places], at_once[places])
        seen |= reviewed[places] & (places < end - habit.delay)
        counts = np.where(old, *np.array(between)[..., : len(places)])
        found = Checks(seen, seen & wrong[places], np.full(len(places), 1 / SHARE - 1), *counts)
        if habit.returned and rise_in_checks(found, limit, SHARE):
            return True
    return False


def raises_capacity(rng: np.random.Generator, rows: int) -> bool:
    rejected = rng.random(CASES) < np.quantile(rng.random(rows), CAPACITY)
    return bool(first_rise(rejected, capacity_allowed(CAPACITY, rows), SHARE_THRESHOLD))


def raises_drift(rng: np.random.Generator, held_out: int, step: int) -> bool:
    """Every column has only the held-out rows to go by, as after a split by time."""
    for _ in range(COLUMNS):
        run = Histogram.of(pd.Series(rng.normal(size=held_out)), np.ones(held_out), held_out)
        stream = pd.Series(rng.normal(size=CASES))
        windows = (stream[max(end - 1000, 0) : end] for end in range(step, CASES + 1, step))
        if any(run.shift(window).is_clear(COLUMNS) for window in windows):
            return True
    return False


def checks_to_catch(rng: np.random.Generator, limit: float, calm: int) -> int:
    """How many spot checks it takes, once the error has gone from 10% to 30% after `calm` ones."""
    wrong = rng.random(calm + 1000) < np.where(np.arange(calm + 1000) < calm, ERROR, 0.3)
    for count in range(1, 1000):
        seen = wrong[: calm + count][-2000:]
        checks = Checks(np.ones(len(seen), bool), seen, *np.zeros((3, len(seen))))
        if rise_in_checks(checks, limit, SHARE):
            return count
    return 1000


def measure(streams: int, step: int) -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    for held_out in (300, 2000, None):
        run = f"{held_out:,} held-out rows" if held_out else "an error right on its limit"
        limits = [promised(rng, held_out) if held_out else ERROR for _ in range(streams)]
        rows = held_out or 2000
        capacity = np.array([raises_capacity(rng, 4 * rows) for _ in limits])
        drift = np.array([raises_drift(rng, rows, step) for _ in limits])
        for name, habit in HABITS.items():
            error = np.array([raises_error(rng, limit, habit) for limit in limits])
            parts = f"error {error.mean():.1%}, capacity {capacity.mean():.1%}"
            any_alert, detail = (
                (error | capacity | drift).mean(),
                f"{parts}, drift {drift.mean():.1%}",
            )
            yield Figure(f"False alerts; {run}; {name}", any_alert, 0.05, detail, at_most=True)
        for calm in (0, 2000):
            median = np.median([checks_to_catch(rng, limit, calm) for limit in limits])
            yield Figure(f"Checks to catch; {run}; {calm:,} calm", median, 100, at_most=True)


@click.command(help=__doc__)
@click.option("--streams", default=200, help="How many for each figure.")
@click.option("--step", default=500, help="Cases between readings of the drift.")
def main(streams: int, step: int) -> None:
    sys.exit(report(f"Alerts on streams of {CASES:,} cases", measure(streams, step)))


if __name__ == "__main__":
    main()
