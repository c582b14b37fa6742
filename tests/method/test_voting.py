from collections import Counter

import numpy as np

from demur.method.voting import Voting


def answers(voting, ballots, streams=None):
    return list(voting.answers(ballots, streams or [0] * len(ballots)))


def test_neighbours_outvote_a_slip_until_they_leave_the_window():
    ballots = ["abc", "abc", "cab", "cba", "cba"]
    assert answers(Voting(top=3, window=3), ballots) == ["a", "a", "a", "c", "c"]


def test_a_rejection_gives_its_points_to_unknown_alone():
    assert answers(Voting(top=2, window=3), ["ab", "ab", None, None]) == ["a", "a", "a", None]


def test_a_class_named_unknown_is_not_a_rejection():
    ballots = [["UNKNOWN"], ["UNKNOWN"], None, None]
    assert answers(Voting(top=1, window=3), ballots) == ["UNKNOWN"] * 3 + [None]


def test_a_tie_goes_to_the_latest_sample():
    assert answers(Voting(top=2, window=2), ["ab", "ba", "ab"]) == ["a", "b", "a"]


def test_agrees_with_a_recount_and_can_resume_from_a_window():
    rng = np.random.default_rng(0)
    voting = Voting(top=3, window=4)
    ballots = [
        None if rng.random() < 0.3 else list(rng.permutation(list("abcde"))) for _ in range(300)
    ]
    streams = rng.integers(3, size=300).tolist()
    for now, answer in enumerate(answers(voting, ballots, streams)):
        recent = [ballots[i] for i in range(now + 1) if streams[i] == streams[now]][-4:]
        points = Counter()
        for ballot in recent:
            points.update(
                {None: 3} if ballot is None else {ballot[0]: 3, ballot[1]: 2, ballot[2]: 1}
            )
        assert points[answer] == max(points.values())
        assert answers(voting, recent)[-1] == answer
