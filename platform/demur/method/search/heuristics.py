"""Searches that score only some subsets. Each just asks an archive, which keeps the record."""

from collections.abc import Callable

import numpy as np

from demur.method.search.archive import Archive, Subsets
from demur.method.search.plan import GENERATIONS, LOCAL_SEARCH_SUBSETS, POPULATION, Strategy

PATIENCE = 16
"""Steps, or generations, without progress before a search gives up."""

_CLIMBS = 4
_MAX_SWAPS = 2048


def greedy_forward(archive: Archive, _random: np.random.Generator) -> None:
    """Keep adding the feature that helps most, until PATIENCE more have not beaten the best."""
    current = np.zeros(archive.n_features, bool)
    best, stalled = -np.inf, 0
    while not current.all() and stalled < PATIENCE:
        current = archive.ranked(_flips(current)[~current])[0]
        total = archive.score(current[None])[0]
        best, stalled = (total, 0) if total > best else (best, stalled + 1)


def greedy_backward(archive: Archive, _random: np.random.Generator) -> None:
    """Keep dropping the feature that is missed least, until PATIENCE fewer have all been worse."""
    current = np.ones(archive.n_features, bool)
    best, stalled = archive.score(current[None])[0], 0
    while current.sum() > 1 and stalled < PATIENCE:
        current = archive.ranked(_flips(current)[current])[0]
        total = archive.score(current[None])[0]
        best, stalled = (total, 0) if total >= best else (best, stalled + 1)


def genetic(archive: Archive, random: np.random.Generator) -> Subsets:
    """Breed subsets, the best of parents and children surviving. Returns the last, best first."""
    population = archive.ranked(_founders(archive.n_features, random))
    stalled = 0
    for _ in range(GENERATIONS):
        leader = population[0]
        everyone = np.vstack([population, _children(population, random)])
        population = archive.ranked(everyone)[:POPULATION]
        stalled = stalled + 1 if np.array_equal(population[0], leader) else 0
        if stalled == PATIENCE:
            break
    return population


def hybrid(archive: Archive, random: np.random.Generator) -> None:
    """The genetic search, then a local search from each of its best few."""
    starts = genetic(archive, random)[:_CLIMBS]
    budget = len(archive) + LOCAL_SEARCH_SUBSETS
    for start in starts:
        _climb(archive, start, budget, random)


HEURISTICS: dict[Strategy, Callable[[Archive, np.random.Generator], object]] = {
    "greedy-forward": greedy_forward,
    "greedy-backward": greedy_backward,
    "genetic": genetic,
    "hybrid": hybrid,
}


def _founders(n_features: int, random: np.random.Generator) -> Subsets:
    """Random subsets of sizes from one feature to all, the small ones more often."""
    sizes = np.rint(np.geomspace(1, n_features, POPULATION))
    return random.permuted(np.arange(n_features) < sizes[:, None], axis=1)


def _children(population: Subsets, random: np.random.Generator) -> Subsets:
    """Uniform crossover of parents that each won a tournament of two, and about one mutation."""
    n_parents, n_features = population.shape
    mothers, fathers = population[random.integers(n_parents, size=(2, 2, POPULATION)).min(axis=0)]
    children = np.where(random.random(mothers.shape) < 0.5, mothers, fathers)
    children ^= random.random(children.shape) < 1 / n_features
    return _non_empty(children)


def _climb(archive: Archive, current: Subsets, budget: int, random: np.random.Generator) -> None:
    """Move to the best neighbour while there is a better one and the archive is within budget."""
    swapping = False
    while len(archive) < budget:
        neighbours = _swaps(current, random) if swapping else _non_empty(_flips(current))
        best = archive.ranked(np.vstack([current, neighbours[: budget - len(archive)]]))[0]
        pair = np.vstack([current, best])
        before, after = archive.score(pair)
        moved = after > before or best.sum() < current.sum()
        if swapping and not moved:
            return
        current, swapping = (best, False) if moved else (current, True)


def _flips(subset: Subsets) -> Subsets:
    """Row f is `subset` with feature f put in or taken out."""
    return np.eye(len(subset), dtype=bool) ^ subset


def _swaps(subset: Subsets, random: np.random.Generator) -> Subsets:
    """`subset` with one feature exchanged for another: every way, or a sample if there are many."""
    inside, outside = np.flatnonzero(subset), np.flatnonzero(~subset)
    n_ways = len(inside) * len(outside)
    ways = random.choice(n_ways, min(n_ways, _MAX_SWAPS), replace=False)
    swapped = _flips(subset)[inside[ways % len(inside)]]
    swapped[np.arange(len(ways)), outside[ways // len(inside)]] = True
    return swapped


def _non_empty(subsets: Subsets) -> Subsets:
    return subsets[np.flatnonzero(subsets.any(axis=1))]
