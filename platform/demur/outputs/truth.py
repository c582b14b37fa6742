"""Telling the true classes from a model's answers, in a table that names neither outright."""

from collections.abc import Collection

import numpy as np

from demur.errors import InputError
from demur.outputs import names
from demur.outputs.classes import Labels, renamed
from demur.outputs.survey import CLEAR, Survey, lead_over_chance
from demur.wording import option, quoted


def instead_of(survey: Survey, label: str, free: Collection[str]) -> str | None:
    """The true classes, if the column named `label` holds answers, as a pipeline's output does."""
    scores = [n for n in survey.names if names.says_only_score(n, set()) and survey.is_share(n)]
    truth = named_truth(survey, free)
    if len(scores) != 1 or any(map(names.says_answers, set(survey.names) - set(scores))):
        if truth and truth == _sharing_classes(survey, label):
            raise _either(truth, label)
        return None
    if truth:
        return truth
    if (label, *scores) != ("label", "score") or (answers := survey.classes(label)) is None:
        return None
    if np.nanmin(survey.values("score")) < 1 / len(set(answers)) - 0.005:
        return None
    if (other := _sharing_classes(survey, label)) in free:
        raise _either(str(other), label)
    return None


def _either(other: str, label: str) -> InputError:
    return InputError(
        f"The true classes could be in {quoted(other)}, with a model's answers in {quoted(label)}, "
        f"or the other way round. Name the true classes with {option('label')}."
    )


def named_truth(survey: Survey, free: Collection[str]) -> str | None:
    return next(
        (name for name in free if names.says_truth(name) and _class_names(survey, name)), None
    )


def predicted_column(survey: Survey, free: Collection[str]) -> str | None:
    """The column of classes that a model's answers or scores are about, if there are any."""
    cued = [name for name in survey.names if names.says_score(name)]
    for name in cued:
        if names.says_answers(name) and (other := _sharing_classes(survey, name)) in free:
            return other
    shares = [name for name in survey.names if survey.is_share(name)]
    if not (cued or shares):
        return None
    middles = {middle for name in {*cued, *shares} for _, middle in names.patterns(name)}
    others = {n: found for n in free if n not in cued and (found := _class_names(survey, n))}
    for name, found in others.items():
        worded = survey.numbers(name) is None
        if worded and len(set(Labels(found).match_all(middles).values())) == len(found):
            return name
    # A strong feature may go with a score as closely as the label does, so only a lone one counts.
    scored = any(names.says_only_score(name, set()) and not names.is_vague(name) for name in shares)
    binary = [name for name, found in others.items() if len(found) == 2]
    return binary[0] if scored and len(binary) == 1 else None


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
