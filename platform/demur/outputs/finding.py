"""Recognising a model's outputs in a table, by what the columns hold and helped by their names."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from demur.errors import InputError
from demur.outputs import answers, names, one_score
from demur.outputs.classes import Labels, renamed
from demur.outputs.each_class import Group, NotNumbersError, find_group
from demur.outputs.search import Hints, Search
from demur.outputs.shape import Outputs
from demur.outputs.survey import CLEAR, Survey, Texts, lead_over_chance
from demur.values import loose, plain
from demur.wording import listed, option, quoted


def find_outputs(
    survey: Survey, labels: "pd.Series[str]", hints: Hints, warnings: list[str]
) -> Outputs | None:
    """The outputs among the surveyed columns, or None for an ordinary table.

    A table that can be read in two ways is refused, with the option that chooses.
    """
    known = Labels(labels.unique(), hints.classes)
    truth = labels.iloc[survey.rows].to_numpy(object)
    search = Search(survey, str(labels.name), known, truth, hints, warnings)
    warned = len(warnings)
    if outputs := _find(search):
        told = hints != Hints() or any(map(names.says_score, outputs.columns))
        if outputs.scores and not told:
            warnings.append(
                f"Only the values, and not the names, suggest a model's scores in "
                f"{listed(outputs.scores, 3)}. For ordinary features, set {option('numeric')}."
            )
        return outputs
    if hints.scale not in (None, "probabilities") or hints.positive or hints.classes:
        raise InputError(
            f"No model's outputs were found among {listed(survey.names)}. Name their columns with "
            f"{option('score')}, or the prefix that they share with {option('probabilities')}."
        )
    unread = [
        name
        for name in survey.numeric()
        if names.says_logits(name) or (names.says_score(name) and survey.is_share(name))
    ]
    if unread and len(warnings) == warned:
        warnings.append(one_score.may_be_scores(unread))
    return None


def _find(search: Search) -> Outputs | None:
    survey, hints = search.survey, search.hints
    for name in hints.scores:
        if survey.numbers(name) is None:
            raise NotNumbersError(name)
    free = [name for name in survey.names if name not in hints.predicted]
    if few := answers.best_few(search):
        return _best_few(search, *few)
    if len(hints.scores) != 1 and (group := find_group(search, free)):
        return _each_class(search, group)
    return _with_one_score(search, free)


def _each_class(search: Search, group: Group) -> Outputs:
    candidates = [n for n in answers.named_answers(search, scored=True) if n not in group.own]
    as_labels = search.of_classes
    of = group.classes(as_labels.get(candidates[0]) if len(candidates) == 1 else None)
    likeliest = renamed(group.picks, of)
    cut_by = group.scores[:, 0] - group.scores[:, 1] if len(of) == 2 else None
    predicted = answers.choose(search, candidates, likeliest)
    predicted = predicted or answers.unnamed_answers(search, likeliest, cut_by)
    aliases = {}
    if predicted in group.own:
        predicted = None
    elif predicted and (cells := search.survey.classes(predicted)) is not None:
        # The answers may be in the model's own names, or already in the labels'.
        own = search.survey.distinct(predicted)
        readings = [Labels(of.values()).match_answers(own), Labels(of).match_answers(own)]
        readings[1] = {value: of[name] for value, name in readings[1].items()}
        aliases = max(readings, key=lambda names: (renamed(cells, names) == likeliest).sum())
        aliases = aliases or answers.answer_classes(search, [predicted])
        answers.check_against_scores(search, predicted, renamed(cells, aliases), likeliest, cut_by)

    spelt = {name: _spelling(name, own) for own, name in of.items()}
    if len(spelt) < len(of):
        twice = max(spelt, key=list(of.values()).count)
        raise InputError(
            f"Two columns hold the probability of {quoted(twice)}. Ignore one of them."
        )
    if novel := sorted(set(search.labels.classes) - set(spelt)):
        search.warnings.append(
            f"Labels with no probability column, so novel classes: {listed(novel)}."
        )
    if unseen := sorted(set(spelt) - set(search.labels.classes)):
        search.warnings.append(f"Classes with a probability column but no rows: {listed(unseen)}.")
    columns = dict(sorted((spelt[of[own]], column) for column, own in group.own.items()))
    return Outputs(
        classes=tuple(columns),
        scores=tuple(columns.values()),
        predicted=predicted,
        partial=group.partial,
        scale=group.scale,
        aliases=_aliases({own: spelt[name] for own, name in aliases.items() if name in spelt}),
    )


def _spelling(label: str, own: str) -> str:
    """A class is spelt as its label is, unless a program made 1.0 or True of the model's 1."""
    return own if own == loose(label) and not label.isdecimal() and own[-1].isdecimal() else label


def _aliases(classes: dict[str, str]) -> dict[str, str]:
    return {own: name for own, name in classes.items() if loose(own) != loose(name)}


def _best_few(search: Search, named: list[str], scores: list[str]) -> Outputs:
    of = answers.answer_classes(search, named)
    scale = one_score.scale_of(search, *scores) if scores else "probabilities"
    if scale == "logits":  # One class's logit says nothing without the others'.
        scale = "log-probabilities" if np.nanmax(search.survey.matrix(scores)) <= 0 else "scores"
    return Outputs(
        form="best few",
        classes=_plainly([*search.labels.classes, *of.values()]),
        scores=tuple(scores),
        named=tuple(named),
        predicted=named[0] if len(named) == 1 else None,
        scale=scale,
        aliases=_aliases({own: plain(name) for own, name in of.items()}),
    )


def _plainly(classes: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(map(plain, classes))))


def _with_one_score(search: Search, free: list[str]) -> Outputs | None:
    """One score for two classes, an answer with its confidence, or the model's answers alone."""
    survey = search.survey
    scores = search.hints.scores or [
        name
        for name in free
        if names.says_only_score(name, search.topic)
        and (survey.is_share(name) or names.says_log_probability(name))
    ]
    named = answers.named_answers(search, scored=bool(scores))
    predicted = answers.choose(search, named or _beside_confidence(search, free, scores), None)
    of, said = {}, None
    if predicted:
        of = answers.answer_classes(search, [predicted])
        if (cells := survey.classes(predicted)) is None:
            raise InputError(f"Column {quoted(predicted)} does not hold classes, as answers do.")
        said = renamed(cells, of)
    score = one_score.find_score(search, [name for name in free if name != predicted], said)
    positive = score and one_score.positive_class(search, score, said)
    if not (score and positive):
        return _best_few(search, [predicted], [score] if score else []) if predicted else None
    likeliest, cut_by = _likeliest(search, score, positive), survey.values(score)
    if predicted and said is not None:
        answers.check_against_scores(search, predicted, said, likeliest, cut_by)
    else:
        predicted = answers.unnamed_answers(search, likeliest, cut_by)
        of = answers.answer_classes(search, [predicted]) if predicted else {}
    classes = _plainly(search.labels.classes)
    return Outputs(
        form="one score",
        classes=classes,
        scores=(score,),
        positive=plain(positive),
        predicted=predicted,
        scale=one_score.scale_of(search, score),
        aliases=_aliases({own: plain(name) for own, name in of.items() if plain(name) in classes}),
    )


def _likeliest(search: Search, score: str, positive: str) -> Texts:
    values, classes = search.survey.values(score), search.labels.classes
    cut = 0.5 if search.survey.is_share(score) else np.nanmedian(values)
    other = classes[1 - classes.index(positive)]
    return np.where(values > cut, positive, other).astype(object)


def _beside_confidence(search: Search, free: list[str], scores: Collection[str]) -> list[str]:
    """The columns of classes, with any name, for whose answers another gives the confidence."""
    survey, truth = search.survey, search.truth
    confidences = [n for n in free if survey.could_be_confidence(n, len(search.labels))]
    plainly = any(
        names.says_log_probability(name) and len(search.labels) > 2 for name in scores
    ) or any(name in scores and names.words(name) != {"score"} for name in confidences)

    def has_confidence(answers: Texts) -> bool:
        classes, right = len(search.labels), answers == truth
        return plainly or any(survey.is_confidence(name, classes, right) for name in confidences)

    return [
        name
        for name, cells in search.of_classes.items()
        if (cells != truth).any()
        and lead_over_chance(cells, truth) > CLEAR
        and has_confidence(cells)
    ]
