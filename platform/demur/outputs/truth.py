"""Telling the true classes from a model's answers, in a table that names neither outright."""

import numpy as np

from demur.errors import InputError
from demur.outputs import names
from demur.outputs.classes import Labels, renamed
from demur.outputs.survey import CLEAR, Survey, lead_over_chance, ranking
from demur.wording import option, quoted


def instead_of(survey: Survey, label: str) -> str | None:
    """The true classes, if the column named `label` holds answers, as a pipeline's output does."""
    scores = [n for n in survey.names if names.says_only_score(n, set()) and survey.is_share(n)]
    if len(scores) != 1 or any(map(names.says_answers, set(survey.names) - set(scores))):
        return None
    if truth := named_truth(survey):
        return truth
    if (label, *scores) != ("label", "score") or (answers := survey.classes(label)) is None:
        return None
    if np.nanmin(survey.values("score")) < 1 / len(set(answers)) - 0.005:
        return None
    if other := _sharing_classes(survey, label):
        raise InputError(
            f"The true classes could be in {quoted(other)}, with a model's answers in 'label', or "
            f"the other way round. Name the true classes with {option('label')}."
        )
    return None


def named_truth(survey: Survey) -> str | None:
    named = (name for name in survey.names if names.says_truth(name))
    return next((name for name in named if _class_names(survey, name)), None)


def predicted_column(survey: Survey) -> str | None:
    """The column of classes that a model's answers or scores are about, if there are any."""
    cued = [name for name in survey.names if names.says_score(name)]
    for name in cued:
        if names.says_answers(name) and (other := _sharing_classes(survey, name)):
            return other
    shares = [name for name in survey.names if survey.is_share(name)]
    if not (cued or shares):
        return None
    middles = {middle for name in {*cued, *shares} for _, middle in names.patterns(name)}
    others = {name: found for name in survey.names if (found := _class_names(survey, name))}
    others = {name: found for name, found in others.items() if not names.says_score(name)}
    for name, found in others.items():
        worded = survey.numbers(name) is None
        if worded and len(set(Labels(found).match_all(middles).values())) == len(found):
            return name
    scores = [n for n in shares if names.says_only_score(n, set()) and not names.is_vague(n)]
    leads = {
        name: abs(ranking(survey.values(score), np.asarray(survey.classes(name) == min(found)))[1])
        for name, found in others.items()
        for score in scores[:1]
        if len(found) == 2
    }
    # A strong feature may go with the score as closely as the label, so only a lone one counts.
    return next(iter(leads)) if len(leads) == 1 else None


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
