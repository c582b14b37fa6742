"""A made-up lender's model, whose scores are calibrated and much less sure in the north."""

import numpy as np
import pandas as pd
from scipy.special import expit

from demur import Money

MONEY = Money(wrong={"yes": 400, "no": 60}, review=25, currency="EUR")
CLASSES = ["no", "yes"]


def loans(rows, seed=0):
    random = np.random.default_rng(seed)
    north = random.random(rows) < 0.3
    yes = expit(random.normal(size=rows) * np.where(north, 2.0, 4.5))
    return pd.DataFrame(
        {
            "region": np.where(north, "north", "south"),
            "income": random.integers(20_000, 90_000, rows),
            "p_no": 1 - yes,
            "p_yes": yes,
            "label": np.where(random.random(rows) < yes, "yes", "no"),
        }
    )


def scores(table):
    return table[["p_no", "p_yes"]]


def cost_of(decided, labels):
    """The mean cost under `MONEY`, worked out case by case."""
    mistakes = np.where(decided["predicted"] == "yes", 400, 60) * (decided["predicted"] != labels)
    return np.where(decided["rejected"], 25, mistakes).mean()


def least_cost(table, capacity):
    """What knowing each case's true chance would cost, with this share reviewed at most."""
    risks = np.sort(np.minimum(400 * table["p_no"], 60 * table["p_yes"]))[::-1]
    reviewed = np.arange(len(risks)) < capacity * len(risks)
    return np.where(reviewed, np.minimum(risks, 25), risks).mean()


def expected_cost(decided, table):
    risks = np.where(decided["predicted"] == "yes", 400 * table["p_no"], 60 * table["p_yes"])
    return np.where(decided["rejected"], 25, risks).mean()


def true_error(decided, table):
    """The chance that an accepted answer is wrong, free of the labels' noise."""
    wrong = np.where(decided["predicted"] == "yes", table["p_no"], table["p_yes"])
    accepted = ~decided["rejected"].to_numpy()
    return wrong[accepted].mean() if accepted.any() else 0.0
