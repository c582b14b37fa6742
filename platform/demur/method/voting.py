"""Voting over a stream, in which successive samples are likely to be of one class."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

Ballot = Sequence[str] | None
"""A sample's classes, likeliest first, or None if the gate rejected it."""


@dataclass(frozen=True)
class Voting:
    """Each sample gives `top`, `top` − 1, …, 1 points to its likeliest classes.

    A rejected sample gives `top` points to UNKNOWN alone. The answer has the most points over the
    last `window` samples of its stream; a tie goes to whichever was ranked highest most recently.
    """

    top: int
    window: int

    def answers(
        self, ballots: Iterable[Ballot], streams: Iterable[Hashable]
    ) -> Iterator[str | None]:
        """The answer after each ballot, with None for UNKNOWN. The ballots come oldest first.

        To continue a stream, put its last `window` − 1 ballots in front of the new ones.
        """
        points: defaultdict[Hashable, _Points] = defaultdict(lambda: _Points(self.window))
        for ballot, stream in zip(ballots, streams, strict=True):
            ranked: Sequence[str | None] = [None] if ballot is None else ballot
            yield points[stream].add(dict(zip(ranked, range(self.top, 0, -1), strict=False)))


class _Points:
    """The points of one stream's window, with the most recently ranked answers last."""

    def __init__(self, window: int) -> None:
        self._window = window
        self._votes: deque[dict[str | None, int]] = deque()
        self._points: Counter[str | None] = Counter()

    def add(self, vote: dict[str | None, int]) -> str | None:
        if len(self._votes) == self._window:
            self._points.subtract(self._votes.popleft())
        self._votes.append(vote)
        for answer, points in reversed(vote.items()):
            self._points[answer] = self._points.pop(answer, 0) + points
        return max(reversed(self._points), key=self._points.__getitem__)
