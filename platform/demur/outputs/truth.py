"""Telling the true classes from a model's answers, in a table that names neither outright."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from demur.errors import InputError
from demur.outputs import names
from demur.outputs.classes import Labels, renamed
from demur.outputs.survey import CLEAR, Survey, is_cut_of, lead_over_chance, ranking, skill
from demur.wording import option, quoted

_MOST_COLUMNS = 64
_DETERMINED = 0.96
"""The area under the ROC curve that the likeliest class reaches with that class's own score."""


def instead_of(survey: Survey, label: str, free: Collection[str]) -> str | None:
    """The true classes, if the column named `label` holds answers, as a pipeline's output does."""
    scores = [n for n in survey.names if names.says_only_score(n, set()) and survey.is_share(n)]
    other_answers = any(map(names.says_answers, set(survey.names) - set(scores)))
    beside_one_score = len(scores) == 1 and not other_answers
    if truth := named_truth(survey, free):
        if beside_one_score:
            return truth
        if truth == _sharing_classes(survey, label):
            raise _either(truth, label)
    if not beside_one_score or (label.casefold(), scores[0].casefold()) != ("label", "score"):
        return None
    classes = len(_class_names(survey, label))
    if not (classes and survey.could_be_confidence(scores[0], classes)):
        return None
    if (other := _sharing_classes(survey, label)) is None or other not in free:
        return None
    if (label, *scores) != ("Label", "Score"):  # Only PyCaret writes them so.
        raise _either(other, label)
    return other


def _either(other: str, label: str) -> InputError:
    return InputError(
        f"The true classes could be in {quoted(other)}, with a model's answers in {quoted(label)}, "
        f"or the other way round. Name the true classes with {option('label')}."
    )


def named_truth(survey: Survey, free: Collection[str]) -> str | None:
    outputs = any(names.says_score(n) and not names.is_vague(n) for n in survey.names)
    for name in filter(names.says_truth, free):
        sure = outputs or names.says_truth(name, beside_outputs=False)
        if _class_names(survey, name) and (sure or _sharing_classes(survey, name)):
            return name
    return None


def predicted_column(survey: Survey, free: Collection[str]) -> str | None:
    """The column of classes that a model's answers or scores are about, if there are any."""
    cued = [name for name in survey.names if names.says_score(name)]
    for name in cued:
        if names.says_answers(name) and (other := _sharing_classes(survey, name)) in free:
            return other
    shares = [name for name in survey.names if survey.is_share(name)]
    others = {n: found for n in free if n not in cued and (found := _class_names(survey, n))}
    return (
        _named_in_headers(survey, others, cued, shares)
        or _lone_binary(others, shares)
        or _forecast_by_last_columns(survey, others, shares)
    )


def behind(survey: Survey, guess: str, free: Collection[str]) -> str:
    """The guessed label or, if that follows from the scores as answers do, the truth beside it."""
    shares = [name for name in survey.names if survey.is_share(name)][:_MOST_COLUMNS]
    if not shares or (other := _sharing_classes(survey, guess)) is None or other not in free:
        return guess

    def told_by_scores(name: str) -> float:
        cells = np.asarray(survey.classes(name))
        commonest = pd.Series(cells).value_counts().index[:3]
        areas = [[ranking(survey.values(s), cells == c)[0] for s in shares] for c in commonest]
        return float((abs(np.array(areas) - 0.5).max(axis=1) + 0.5).mean())

    return other if told_by_scores(guess) > max(_DETERMINED, told_by_scores(other)) else guess


def refuse_twins(survey: Survey, free: Collection[str]) -> None:
    """Of two columns beside a confidence, nothing but a name tells the truth from the answers."""
    worded = [n for n in free if survey.numbers(n) is None and _class_names(survey, n)]
    for name in worded[:_MOST_COLUMNS]:
        if (other := _sharing_classes(survey, name)) is not None:
            right = np.asarray(survey.classes(name) == survey.classes(other))
            if survey.is_confidence(survey.names[-1], len(_class_names(survey, name)), right):
                raise _either(name, other)


def _named_in_headers(
    survey: Survey, others: Mapping[str, set[str]], cued: list[str], shares: list[str]
) -> str | None:
    """The column whose classes, or whose own name, the scores' headers hold."""
    headers = {*cued, *shares}
    middles = {middle for name in headers for _, middle in names.patterns(name)}
    for name, found in others.items():
        worded = survey.numbers(name) is None
        if worded and len(set(Labels(found).match_all(middles).values())) == len(found):
            return name
    for name in others:
        own = names.words(name)
        about = [score for score in shares if own and own < names.words(score)]
        if about and own < names.words(_sharing_classes(survey, name) or ""):
            return name
    return None


def _lone_binary(others: Mapping[str, set[str]], shares: list[str]) -> str | None:
    """A strong feature may go with a score as closely as the label, so only a lone one counts."""
    scored = any(names.says_only_score(name, set()) and not names.is_vague(name) for name in shares)
    binary = [name for name, found in others.items() if len(found) == 2]
    return binary[0] if scored and len(binary) == 1 else None


def _forecast_by_last_columns(
    survey: Survey, others: Mapping[str, set[str]], shares: list[str]
) -> str | None:
    """Tools append a score, and perhaps its cut, so the last column is then not the label."""
    if not (appended := [name for name in survey.names[-2:] if name in shares]):
        return None
    values, skills = survey.values(appended[-1]), {}
    for name, found in others.items():
        above = np.asarray(survey.classes(name) == max(found))
        if len(found) == 2 and not is_cut_of(values, above):
            skills[name] = skill(values, above)
        elif name == survey.names[-1] and not is_cut_of(values, above):
            return None
    best = max(skills, key=skills.__getitem__, default=None)
    return best if best and skills[best] > 0.1 and survey.names[-1] not in skills else None


def _class_names(survey: Survey, name: str) -> set[str]:
    cells = survey.classes(name)
    found = set() if cells is None else set(cells) - {""}
    return found if len(found) > 1 else set()


def _sharing_classes(survey: Survey, column: str) -> str | None:
    """The other column with this one's classes that agrees with it best, if it does so clearly."""
    if (answers := survey.classes(column)) is None or not (own := _class_names(survey, column)):
        return None
    labels, leads = Labels(own), {}
    for name in survey.names:
        cells = survey.classes(name)
        if name != column and cells is not None and not names.says_answers(name):
            matched = labels.match_all(found := set(cells) - {""})
            if 2 * len(matched) > len(found) and (cells != answers).any():
                leads[name] = lead_over_chance(renamed(cells, matched), answers)
    best = max(leads, key=leads.__getitem__, default=None)
    return best if best and leads[best] > CLEAR else None
