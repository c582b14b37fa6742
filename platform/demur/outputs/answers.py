"""Finding the columns that hold a model's own answers, or its best few classes."""

from itertools import combinations

import numpy as np

from demur.outputs import names
from demur.outputs.classes import best_pairing, mismatch, renamed
from demur.outputs.packed import cell_of
from demur.outputs.scales import TOLERANCE
from demur.outputs.search import Search, ambiguous
from demur.outputs.shape import Floats
from demur.outputs.survey import CLEAR, Texts, follows_from, is_cut_of, lead_over_chance, ranking
from demur.values import loose
from demur.wording import option, quoted

_NEARLY_ALL = 0.99


def named_answers(search: Search, *, scored: bool) -> list[str]:
    """The columns that are named as answers are. A vague name counts only beside scores."""
    if search.hints.predicted:
        return list(search.hints.predicted)
    survey, of_classes = search.survey, search.of_classes
    beside_truth = names.says_truth(search.label)

    def could_be(name: str) -> bool:
        cells = survey.classes(name)
        few = cells is not None and 1 < len(set(cells)) <= len(search.labels)
        alone = names.says_only_score(name, set()) and not names.is_vague(name)
        return name in of_classes or (few and (scored or alone))

    def is_made_from_label(name: str) -> bool:
        return name in of_classes and follows_from(search.truth, of_classes[name])

    clear = [name for name in survey.names if names.says_answers(name) and could_be(name)]
    vague = [
        name
        for name in survey.names
        if names.may_say_answers(name)
        and not is_made_from_label(name)
        and (name in of_classes or (name.casefold() == "label" and could_be(name)))
    ]
    return [n for n in clear if n in of_classes] or clear or (vague * (scored or beside_truth))


def choose(search: Search, candidates: list[str], likeliest: Texts | None) -> str | None:
    """The one of several columns of answers, unless they differ, as under two cuts."""
    if len(candidates) > 1 and likeliest is not None and not search.hints.predicted:
        cells = search.of_classes
        near = [n for n in candidates if n in cells and (cells[n] == likeliest).mean() == 1]
        if near == candidates:
            return near[0]
    if len(candidates) > 1:
        raise ambiguous("answers", candidates, "predicted")
    return candidates[0] if candidates else None


def unnamed_answers(search: Search, likeliest: Texts, cut_by: Floats | None) -> str | None:
    """A column of classes that follows from the scores. One that only seems to is mentioned.

    `cut_by` rises with one of two classes, and is None where there are more.
    """
    doubtful = []
    for name in search.survey.names:
        cells = search.of_classes.get(name, search.survey.classes(name))
        if cells is None or follows_from(search.truth, cells):
            continue
        cut = cut_by is not None and len(set(cells)) == 2 and is_cut_of(cut_by, cells == cells[0])
        agreement = (cells == likeliest).mean() * (lead_over_chance(cells, likeliest) > CLEAR)
        if name in search.of_classes and (cut or agreement >= _NEARLY_ALL):
            return name
        if cut or agreement >= max((cells == search.truth).mean(), _most(cut_by)):
            doubtful.append(name)
    search.warnings.extend(
        f"Column {quoted(name)} is read as a feature. If it holds the model's own answers, name it "
        f"with {option('predicted')}."
        for name in doubtful
    )
    return None


def _most(cut_by: Floats | None) -> float:
    """The share of rows on which a model's own answers can be expected to be its likeliest."""
    return 0.6 if cut_by is None else 0.8


def check_against_scores(
    search: Search, name: str, answers: Texts, likeliest: Texts, cut_by: Floats | None
) -> None:
    """Warn of answers that the scores do not explain, since they may be another model's."""
    explained = (answers == likeliest).mean() >= (_NEARLY_ALL if cut_by is not None else 0.9)
    if cut_by is not None:
        area = ranking(cut_by, answers == answers[0])[0]
        explained = (
            explained
            or max(area, 1 - area) >= _NEARLY_ALL
            or is_cut_of(cut_by, answers == answers[0])
        )
    if not (explained or search.hints.predicted):
        search.warnings.append(
            f"Column {quoted(name)} is taken for the model's own answers, though its scores do not "
            f"explain them. If they are another model's, name it with {option('categorical')}."
        )


def answer_classes(search: Search, columns: list[str]) -> dict[str, str]:
    """The class of every value in these columns. A value that is no label is its own class."""
    survey, labels = search.survey, search.labels
    own = sorted({value for name in columns for value in survey.distinct(name)})
    found = labels.match_answers(own)
    lacking = np.isin(search.truth, list(found.values()), invert=True)
    if len(found) < len(own) and lacking.any() and not (found and labels.given):
        cells = survey.classes(columns[0])
        picks = search.truth if cells is None else cells
        pairing = best_pairing(picks, search.truth)
        gain = (renamed(picks, pairing) == search.truth).sum()
        gain -= (renamed(picks, found) == search.truth).sum()
        alike = {loose(name) for name in own if name not in found} & set(map(loose, labels.classes))
        if not found or alike or gain > lacking.sum() / 2:
            feature = (
                f" If {quoted(columns[0])} is an ordinary feature, set {option('categorical')}."
            )
            raise mismatch(own, labels, pairing, feature)
    return {name: found.get(name, name) for name in own}


def best_few(search: Search) -> tuple[list[str], list[str]] | None:
    """Two or more columns that never hold the same class, and the column of each one's score."""
    survey, hints = search.survey, search.hints
    if len(hints.predicted) == len(hints.scores) > 1:
        return list(hints.predicted), list(hints.scores)
    if hints.scores or hints.prefix:
        return None
    cells = search.of_classes
    apart = [pair for pair in combinations(cells, 2) if (cells[pair[0]] != cells[pair[1]]).all()]
    named = [name for name in cells if any(name in pair for pair in apart)]
    if hints.predicted and hints.predicted[0] not in named:
        return None
    packed = {cell_of(name) for name in named}
    if len(packed) > 1 and len(named) > 2:
        named = [n for n in named if sum(n in pair for pair in apart) > 1] or named[:2]
    scores = [
        name
        for name in survey.numeric()
        if name not in cells and (survey.is_share(name) or names.says_score(name))
    ]
    scores = [name for name in scores if names.says_score(name)] or scores
    if len(named) < 2 or len(scores) != len(named):
        return None
    values = survey.matrix(scores)
    in_order = not (np.diff(values, axis=1) > 0).any() and len(set(cells[named[0]])) > 1
    within = not (values < 0).any() and (np.nansum(values, axis=1) <= 1 + TOLERANCE).all()
    cued = all(map(names.says_score, scores))
    return (named, scores) if (in_order and (within or cued)) or (cued and within) else None
