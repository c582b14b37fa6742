"""Finding a model's single score, and telling a class's probability from an answer's confidence."""

import numpy as np

from demur.errors import InputError
from demur.outputs import names
from demur.outputs.scales import TOLERANCE
from demur.outputs.search import Search, ambiguous
from demur.outputs.shape import Scale
from demur.outputs.survey import CLEAR, Texts, Verdict, is_cut_of, ranking, skill
from demur.values import loose
from demur.wording import listed, option, quoted

_POSITIVE = ("1", "yes", "y", "positive", "pos", "t")
_BESIDE_ONE = ("0", "-1")
_FEWEST_ROWS = 20
_SKILFUL, _VERY_SKILFUL = 0.1, 0.2
"""Brier skill scores. A feature that merely goes with the label has none, being uncalibrated."""


def find_score(search: Search, columns: list[str], answers: Texts | None) -> str | None:
    """The column that scores one of two classes or, given the model's `answers`, each answer."""
    if search.hints.scores:
        return search.hints.scores[0]
    if answers is None and len(search.labels) != 2:
        _mention_confidence(search, columns)
        return None
    survey = search.survey
    varied = [n for n in survey.numeric() if n in columns and len(np.unique(survey.values(n))) > 2]
    judged = {name: _verdict(search, name, answers) for name in varied}
    sure = [name for name, verdict in judged.items() if search.accepts(verdict)]
    for narrower in (survey.is_share, lambda name: names.says_only_score(name, search.topic)):
        sure = [name for name in sure if narrower(name)] or sure
    if len(sure) > 1:
        raise ambiguous("score", sure, "score")
    if not sure and (maybe := [name for name, verdict in judged.items() if verdict == "maybe"]):
        search.warnings.append(may_be_scores(maybe))
    if sure and scale_of(search, sure[0]) == "scores" and not search.hints.scale:
        raise InputError(
            f"Column {quoted(sure[0])} seems to hold a model's score, but is no probability. Name "
            f"it with {option('score')} to gate that model, or with {option('numeric')} if it is "
            "an ordinary feature."
        )
    return sure[0] if sure else None


def may_be_scores(columns: list[str]) -> str:
    return (
        f"These columns may hold a model's score, but are read as features: {listed(columns)}. "
        f"To gate that model, name its score with {option('score')}."
    )


def _verdict(search: Search, name: str, answers: Texts | None) -> Verdict:
    survey, values, truth = search.survey, search.survey.values(name), search.truth
    cued, share, two = names.says_score(name), survey.is_share(name), len(search.labels) == 2
    probabilities = survey.as_probabilities(name)
    if not cued and probabilities is None:
        return "no"
    only = names.says_only_score(name, search.topic)
    if only and (answers is not None or not names.is_vague(name)):
        return "yes"
    if answers is not None and two and is_cut_of(values, answers == answers[0]):
        return "yes"

    # What the score could be the probability of: either class, or that the answer is right.
    events = [truth == label for label in search.labels.classes] if two else []
    events += [] if answers is None else [truth == answers]
    telling = max(ranking(values, event)[1] for event in events) > CLEAR
    best = -np.inf if probabilities is None else max(skill(probabilities, e) for e in events)
    if answers is not None and survey.could_be_confidence(name, len(search.labels)):
        if (cued and share) or (telling and best > 0):
            return "yes"
        return "maybe" if telling and (cued or share) else "no"
    alone = answers is None and search.is_alone(name)
    if only and (alone or best > 0):
        return "yes"
    if telling and best > (_SKILFUL if cued or alone else _VERY_SKILFUL):
        cuts = (is_cut_of(values, cells == cells[0]) for cells in search.of_classes.values())
        return "yes" if (share and (cued or alone)) or any(cuts) else "maybe"
    return "maybe" if (only and share) or (telling and cued) else "no"


def _mention_confidence(search: Search, columns: list[str]) -> None:
    for name in columns:
        if names.says_only_score(name, search.topic) and search.survey.is_share(name):
            if search.is_alone(name):
                raise _half_missing(search, name)
            search.warnings.append(
                f"Column {quoted(name)} is read as a feature. If it is a model's confidence, name "
                f"that model's answers with {option('predicted')}."
            )


def _half_missing(search: Search, name: str) -> InputError:
    return InputError(
        f"Column {quoted(name)} seems to hold a model's confidence in its answers, which needs "
        f"both a column of those answers and one of the true classes. If {quoted(search.label)} "
        f"holds the answers, add the true classes and name them with {option('label')}. Otherwise "
        f"set {option('predicted')}, or {option('numeric')} if it is an ordinary feature."
    )


def scale_of(search: Search, *columns: str) -> Scale:
    values, name = search.survey.matrix(columns), columns[0]
    if search.hints.scale:
        return search.hints.scale
    low, high = np.nanmin(values), np.nanmax(values)
    if low >= 0 and high <= 1 + TOLERANCE:
        return "probabilities"
    if names.says_logits(name):
        return "log-probabilities" if names.says_log_probability(name) and high <= 0 else "logits"
    named = names.says_percentages(name) or names.words(name) & {"confidence", "probability"}
    return "percentages" if named and low >= 0 and high <= 100 else "scores"


def positive_class(search: Search, name: str, answers: Texts | None) -> str | None:
    """The class that the score is for, or None if it is the confidence of each answer."""
    labels, values, asked = search.labels, search.survey.values(name), search.hints.positive
    if len(labels) != 2 and answers is not None and not asked:
        return None
    if len(labels) != 2:
        raise InputError(
            f"One score fits two classes, and the label has {listed(labels.classes)}. Name a "
            f"column for each class with {option('score')} or, if {quoted(name)} is the model's "
            f"confidence, name its answers with {option('predicted')}."
        )
    if asked:
        if (found := labels.match(asked)) not in labels.classes:
            raise InputError(f"There is no class {quoted(asked)}, only {listed(labels.classes)}.")
        return found
    # A list of one number, as Keras gives, says nothing by its position.
    stem = name if name.replace("[0]", "[1]") in search.survey.names else name.removesuffix("[0]")
    in_name = {labels.match(middle) for _, middle in names.patterns(stem) if middle != "y"} - {None}
    if answers is not None and len(in_name) != 1:
        return _by_answers(search, name, answers)
    like_confidence = len(values) >= _FEWEST_ROWS and search.survey.could_be_confidence(name, 2)
    if like_confidence and not (in_name or search.hints.scores):
        raise _half_missing(search, name)
    keys = dict(zip(map(loose, labels.classes), labels.classes, strict=True))
    if keys.keys().isdisjoint(_BESIDE_ONE):  # Of 1 and 2, scikit-learn scores the second.
        keys.pop("1", None)
    usual = [label for key, label in keys.items() if key in _POSITIVE]
    expected = in_name.pop() if len(in_name) == 1 else usual[0] if len(usual) == 1 else None
    leads = {label: ranking(values, search.truth == label)[1] for label in labels.classes}
    likelier = max(leads, key=leads.__getitem__)
    if expected and leads[expected] > -CLEAR:
        return expected
    if not expected and leads[likelier] > CLEAR:
        return likelier
    doubt = f"It rises with {quoted(likelier)}, not {quoted(expected)}. " if expected else ""
    raise InputError(
        f"Column {quoted(name)} could be the score of either of {listed(labels.classes)}. "
        f"{doubt}Choose with {option('positive')}."
    )


def _by_answers(search: Search, name: str, answers: Texts) -> str | None:
    values, (first, second) = search.survey.values(name), search.labels.classes
    area = ranking(values, answers == second)[0]
    rises_with = second if area > 0.5 else first
    if max(area, 1 - area) >= 0.995:
        return rises_with
    if not search.survey.is_share(name):
        return rises_with if max(area, 1 - area) >= 0.9 else None
    # Where all the answers are the same, two readings tie, and the first of them holds.
    events = {None: answers, first: first, second: second}
    errors = {of: np.nanmean((values - (search.truth == to)) ** 2) for of, to in events.items()}
    return min(errors, key=errors.__getitem__)
