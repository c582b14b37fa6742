"""Finding a column of scores for each class, by the classes' names and by the rows' sums."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from demur.errors import InputError
from demur.outputs import names
from demur.outputs.classes import best_assignment, best_pairing, count_up, mismatch, renamed
from demur.outputs.scales import TOLERANCE
from demur.outputs.search import Search, ambiguous
from demur.outputs.shape import Floats, Scale
from demur.outputs.survey import CLEAR, Texts, Verdict, lead_over_chance
from demur.values import loose
from demur.wording import listed, option, quoted

_MOST_ROWS = 0.8
"""A few bad rows must not hide a model's outputs. They are refused later, by their number."""


@dataclass
class Group:
    """Columns whose names follow one pattern. `own` has the part that differs, for each column."""

    search: Search
    prefix: str
    suffix: str
    own: dict[str, str]

    @cached_property
    def matched(self) -> dict[str, str]:
        return self.search.labels.match_all(list(self.own.values()))

    @cached_property
    def scores(self) -> Floats:
        return self.search.survey.matrix(self.own)

    @cached_property
    def picks(self) -> Texts:
        """Each row's best class, by the model's name for it."""
        best = np.nan_to_num(self.scores, nan=-np.inf).argmax(axis=1)
        return np.asarray(np.array(list(self.own.values()), dtype=object)[best])

    @cached_property
    def leads(self) -> pd.DataFrame:
        """By how many standard errors each column ranks each class's rows above the others.

        Unlike the likeliest class, this tells something even where one class is nearly all.
        """
        filled = np.nan_to_num(self.scores, nan=np.nanmin(self.scores))
        ranks = pd.DataFrame(filled - filled.mean(axis=1, keepdims=True)).rank()
        by_class = ((ranks - ranks.mean()) / ranks.std()).fillna(0).groupby(self.search.truth)
        rows = by_class.size()
        spread = (rows * (1 - rows / rows.sum())).clip(lower=1) ** 0.5
        return by_class.sum().div(spread, axis=0).set_axis(list(self.own.values()), axis=1).T

    @cached_property
    def pairing(self) -> dict[str, str]:
        return best_assignment(self.leads)

    @property
    def stem(self) -> str:
        return f"{self.prefix} {self.suffix}"

    @property
    def usual(self) -> bool:
        """Whether the columns are named `p_<class>`, which always means probabilities."""
        return (self.prefix, self.suffix) == ("p_", "") and bool(self.matched)

    @cached_property
    def partial(self) -> bool:
        return bool(np.isnan(self.scores).any(axis=1).mean() > 0.5)

    @cached_property
    def summed(self) -> Scale | None:
        """The scale on which the rows sum to one whole, or to no more if some scores are absent."""
        with np.errstate(over="ignore"):
            shares: dict[Scale, Floats] = {"probabilities": self.scores}
            shares |= {"percentages": self.scores / 100, "logits": np.exp(self.scores)}
        for scale, values in shares.items():
            excess = np.nansum(values, axis=1) - 1
            fits = (excess if self.partial else abs(excess)) <= TOLERANCE + 1e-12
            if (fits & ~(values < 0).any(axis=1)).mean() >= _MOST_ROWS:
                return scale
        return None

    @property
    def scale(self) -> Scale:
        """A name that promises probabilities is held to that, and so is refused if it is wrong."""
        if self.search.hints.scale or names.says_probability(self.stem):
            return self.search.hints.scale or "probabilities"
        unbounded = names.says_logits(self.stem) or np.nanmin(self.scores) < 0
        return self.summed or ("logits" if unbounded else "probabilities")

    @property
    def predicts(self) -> bool:
        """Whether the columns clearly tell the classes that they name, or else any classes."""
        named = {own: name for own, name in self.matched.items() if name in self.leads}
        pairs = named if len(named) > 1 else self.pairing
        lead = np.trace(self.leads.loc[list(pairs), list(pairs.values())]) / len(pairs)
        # The best of all pairings leads by chance too, so its columns cannot add up their leads.
        return bool(lead * np.sqrt(max(len(named) - 1, 1)) > CLEAR)

    @property
    def _fits(self) -> bool:
        return len(self.own) == len(self.search.labels)

    @property
    def _worded(self) -> bool:
        """Whether the names hold classes that are words. Numbers turn up in any table's names."""
        return sum(map(_is_word, self.matched)) > 1

    def verdict(self) -> Verdict:
        cued = names.says_score(self.stem)
        if self.usual:
            return "yes"
        if not (cued or np.nansum(self.scores % 1)):
            return "no"
        if not (self._fits or len(self.matched) > 1):
            shares = count_up(self.own.values()) and self.summed and not self.partial
            return "maybe" if shares and self.predicts else "no"
        if self.summed and (not self.partial or cued or (self._worded and self.suffix == "]")):
            return self._verdict_on_shares(cued)
        return "no" if self.partial else self._verdict_on_numbers(cued)

    def _verdict_on_shares(self, cued: bool) -> Verdict:
        """The rows sum to one whole, but so do the parts of a soil sample."""
        bare = self._fits and not self.stem.strip() and len(self.matched) == len(self.own)
        if (
            self._worded
            or bare
            or (cued and (self._fits or 2 * len(self.matched) >= len(self.own)))
        ):
            return "yes"
        numbered = count_up(self.own.values()) or len(self.matched) == len(self.own)
        if self.predicts:
            return "yes" if cued or numbered or self.search.is_alone(*self.own) else "maybe"
        return "maybe" if numbered else "no"

    def _verdict_on_numbers(self, cued: bool) -> Verdict:
        """The rows have no fixed sum, as logits and independent scores have none."""
        plainly_cued, packed = cued and not names.is_vague(self.stem), self.suffix == "]"
        if plainly_cued and 2 * len(self.matched) > len(self.own):
            return "yes"
        numbered = (cued or packed) and count_up(self.own.values())
        if not (len(self.matched) == len(self.own) or (numbered and self._fits)):
            return "no"
        if not self._fits:  # Some classes have no column.
            return "maybe" if self._worded and self.predicts else "no"
        if plainly_cued or (self.search.hints.scale and self.matched):
            return "yes"
        if not self.predicts:
            return "no"
        in_range = np.nanmax(self.scores) <= 1 or self.scale == "logits"
        return "yes" if in_range and (cued or packed or self._worded) else "maybe"

    def classes(self, answers: Texts | None) -> dict[str, str]:
        """The class of each of the model's names. `answers` are its own, if they are labels."""
        search, own = self.search, list(self.own.values())
        found, labels = self.matched, search.labels
        if answers is not None and not found and count_up(own):
            found = best_pairing(self.picks, answers)
            if len(found) == len(own):
                return found
        if not self.matched and count_up(own) and self._in_sorted_order():
            search.warnings.append(
                f"Columns {listed(self.own)} name no class, so they are read in the classes' "
                f"sorted order, which fits the rows best: {listed(labels.classes)}."
            )
            return self.pairing
        if not self.matched or (not labels.given and self._misnamed()):
            raise mismatch(own, labels, self.pairing)
        return {name: self.matched.get(name, name) for name in own}

    def _in_sorted_order(self) -> bool:
        """As scikit-learn orders them. Labels that are numbers may be counted otherwise."""
        classes = self.search.labels.classes
        in_order = dict(zip(sorted(self.own.values(), key=float), classes, strict=False))
        return all(map(_is_word, classes)) and self._fits and self.pairing == in_order

    def _misnamed(self) -> bool:
        """Whether the rows show that the columns stand for other classes than they name."""
        truth, spare = self.search.truth, len(self.own) > len(self.matched)
        novel = ~np.isin(truth, list(self.matched.values()))
        as_named = (renamed(self.picks, self.matched) == truth).sum()
        if spare and novel.any():
            # A column with no rows and a label with no column may well be the same class.
            gained = (renamed(self.picks, self.pairing) == truth).sum() - as_named
            return (count_up(self.own.values()) and self._fits) or gained > novel.sum() / 2
        if self.usual or 2 * as_named >= len(truth):
            return False
        paired = renamed(self.picks, self.pairing)
        return (paired == truth).sum() > 2 * as_named and lead_over_chance(paired, truth) > CLEAR


def find_group(search: Search, columns: list[str]) -> Group | None:
    """The group that the user named, or the one that the rows and the names leave no doubt of."""
    hints = search.hints
    if hints.prefix:
        return _with_affix(search, hints.prefix, columns)
    if len(hints.scores) > 1:
        return _best(_groups_of_all(search, hints.scores))
    numeric = [name for name in search.survey.numeric() if name in columns]
    usual = {name: name[2:].strip() for name in columns if names.folded(name[:2]) == "p_"}
    groups = [*_by_pattern(search, numeric), *_by_sums(search, numeric)]
    if not usual.keys() <= set(numeric) and len(search.labels.match_all(usual.values())) > 1:
        raise _not_numbers(usual, numeric)
    judged = [(group, group.verdict()) for group in _distinct(groups)]
    sure = sorted(
        (group for group, verdict in judged if search.accepts(verdict)), key=_merit, reverse=True
    )
    if not sure:
        search.warnings.extend(
            f"Columns {listed(group.own)} may be a model's scores, but are read as features. To "
            f"gate that model, name each with {option('score')}."
            for group, verdict in judged
            if verdict == "maybe"
        )
        return None
    best = sure[0]
    rivals = [
        g for g in sure if _merit(g)[:-1] == _merit(best)[:-1] and not g.own.keys() & best.own
    ]
    if rivals:
        affixes = [
            group.prefix or group.suffix or next(iter(group.own)) for group in [best, *rivals]
        ]
        raise ambiguous("scores", affixes, "probabilities")
    return best


def _is_word(name: str) -> bool:
    return not loose(name).lstrip("-").isdecimal()


def _merit(group: Group) -> tuple[bool, bool, bool, bool, int]:
    whole = group.summed == "probabilities"
    return group.usual, whole, bool(group.summed), names.says_score(group.stem), len(group.own)


def _by_pattern(search: Search, columns: Iterable[str]) -> Iterator[Group]:
    """Each pattern's columns, and also those alone that name a class, if these sum to 1."""
    for (prefix, suffix), own in _patterns(search, columns).items():
        if len(own) > 1:
            yield (group := Group(search, prefix, suffix, own))
            if 1 < len(group.matched) < len(own):
                named = {column: name for column, name in own.items() if name in group.matched}
                if (part := Group(search, prefix, suffix, named)).summed or not prefix + suffix:
                    yield part


def _patterns(search: Search, columns: Iterable[str]) -> dict[tuple[str, str], dict[str, str]]:
    found: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for column in columns:
        for pattern, middle in (
            *names.patterns(column),
            *names.around(column, search.labels.words),
        ):
            found[pattern][column] = middle
    return found


def _by_sums(search: Search, columns: list[str]) -> Iterator[Group]:
    """Runs of neighbouring columns whose means sum to 1, whatever their names."""
    shares = [name for name in columns if search.survey.is_share(name)]
    totals = np.cumsum([0, *(np.nanmean(search.survey.values(name)) for name in shares)])
    for start, end in enumerate(np.searchsorted(totals, totals + 1 - TOLERANCE / 2)):
        if start + 1 < end < len(totals) and totals[end] - totals[start] <= 1 + TOLERANCE:
            run = shares[start:end]
            sums = search.survey.matrix(run).sum(axis=1)
            if (abs(sums - 1) <= TOLERANCE).mean() >= _MOST_ROWS:
                yield from _groups_of_all(search, run)


def _groups_of_all(search: Search, columns: Iterable[str]) -> list[Group]:
    """Each way to read all these names: by a pattern, or each by the class that it holds."""
    size, patterns = len(columns := list(columns)), _patterns(search, columns)
    groups = [Group(search, *key, own) for key, own in patterns.items() if len(own) == size]
    if own := search.labels.held_by(columns):
        groups.append(Group(search, "", "", dict(zip(columns, own, strict=True))))
    return groups


def _distinct(groups: Iterable[Group]) -> list[Group]:
    same: dict[frozenset[str], list[Group]] = defaultdict(list)
    for group in groups:
        same[frozenset(group.own)].append(group)
    return list(map(_best, same.values()))


def _best(groups: list[Group]) -> Group:
    """Of several ways to cut the same names, the one that finds the most classes."""

    def fit(group: Group) -> tuple[int, int, int]:
        exact = sum(own == name for own, name in group.matched.items())
        return len(group.matched), exact, len(group.stem)

    return max(groups, key=fit)


def _with_affix(search: Search, affix: str, columns: list[str]) -> Group:
    key = names.folded(affix)
    longer = [name for name in columns if len(name) > len(affix)]
    found = [name for name in longer if names.folded(name).startswith(key)]
    own = {name: name[len(affix) :].strip() for name in found}
    if len(found := found or [n for n in longer if names.folded(n).endswith(key)]) < 2:
        raise InputError(
            f"A model's outputs need a column for each class, but {quoted(affix)} starts "
            f"{len(found)} of the names {listed(columns)}. Set {option('probabilities')} to the "
            f"prefix that they share, or name a single score with {option('score')}."
        )
    if not set(found) <= set(numeric := search.survey.numeric()):
        raise _not_numbers(found, numeric)
    return _best([*_groups_of_all(search, found), *([Group(search, key, "", own)] if own else [])])


class NotNumbersError(InputError):
    """A column of scores holds something else. Whoever read its cells can say which."""

    def __init__(self, column: str) -> None:
        super().__init__(f"Column {quoted(column)} should hold a model's scores, as numbers.")
        self.column = column


def _not_numbers(columns: Iterable[str], numeric: list[str]) -> NotNumbersError:
    return NotNumbersError(next(name for name in columns if name not in numeric))
