"""Which search will run, and whether it may. Light enough for specs and forms to import."""

from typing import Literal, get_args

from demur.errors import InputError, LimitError

Strategy = Literal["auto", "exhaustive", "greedy-forward", "greedy-backward", "genetic", "hybrid"]
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)

AUTO_EXHAUSTIVE_FEATURES = 16
MAX_STORED_SUBSETS = 2**22
MAX_NUMBERED_SUBSETS = 2**62
"""An exhaustive search numbers its subsets with int64, whatever the configured limit."""

POPULATION = 64
GENERATIONS = 100
LOCAL_SEARCH_SUBSETS = 2**15


def resolve(strategy: Strategy, n_features: int) -> Strategy:
    if strategy not in STRATEGIES:
        raise InputError(f"There is no search {strategy!r}. Choose from {', '.join(STRATEGIES)}.")
    if strategy != "auto":
        return strategy
    return "exhaustive" if n_features <= AUTO_EXHAUSTIVE_FEATURES else "hybrid"


def count_subsets(n_features: int, strategy: Strategy) -> int:
    """How many subsets a search scores: exactly if it is exhaustive, otherwise at most."""
    every = (1 << n_features) - 1
    greedy = n_features * (n_features + 1) // 2
    genetic = POPULATION * (GENERATIONS + 1)
    counts = {
        "exhaustive": every,
        "greedy-forward": greedy,
        "greedy-backward": greedy,
        "genetic": genetic,
        "hybrid": genetic + LOCAL_SEARCH_SUBSETS,
    }
    return min(every, counts[resolve(strategy, n_features)])


def check_size(
    n_features: int,
    strategy: Strategy,
    keep_best: bool = False,
    max_subsets: int = MAX_NUMBERED_SUBSETS,
) -> int:
    """Count a search's subsets, and refuse it if there are too many."""
    if n_features < 1:
        raise InputError("There is no feature to search. At least one must vary between rows.")
    strategy = resolve(strategy, n_features)
    count = count_subsets(n_features, strategy)
    exhaustive = strategy == "exhaustive"
    amount = f"{count:,}" if count < 10**15 else f"2^{n_features} − 1"
    asked = (
        f"The {strategy} search of {n_features:,} features would score "
        f"{'' if exhaustive else 'up to '}{amount} subsets"
    )
    other = "Choose the hybrid, genetic or a greedy search" if exhaustive else "Use fewer features"
    if count > min(max_subsets, MAX_NUMBERED_SUBSETS):
        if max_subsets >= MAX_NUMBERED_SUBSETS:
            raise LimitError(f"{asked}, which would never finish. {other}.")
        raise LimitError(
            f"{asked}, and the limit is {max_subsets:,}. {other}, or raise DEMUR_MAX_SUBSETS."
        )
    if exhaustive and count > MAX_STORED_SUBSETS and not keep_best:
        raise LimitError(
            f"{asked}, and at most {MAX_STORED_SUBSETS:,} can be stored. {other}, or ask to "
            '"keep the best", which stores only the best subsets of each size.'
        )
    return count
