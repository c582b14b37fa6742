"""The answers of a fitted model, and of the gates that it is compared with, on given rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from demur.dataset import Dataset
from demur.experiment.fitting import Fitted
from demur.method.decision import above_cut, choose_answers
from demur.method.model import Model
from demur.method.splits import Rows

SCORED_COLUMNS = ["row", "predicted", "rejected", "score"]


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """A line for each scored row, in the table's order, in two tables.

    `cases` holds the model's decisions, and with them `confidence` (the answer's probability),
    `ranking` (the order in which to review more or fewer cases), `best_answer` (the best one with
    no review), `novel` (the classifier lacks the row's class) and `by_threshold` (the tuned
    threshold's decision). `candidates` holds the scores of each kind of gate that was tried.
    """

    cases: pd.DataFrame
    candidates: pd.DataFrame


def decisions(model: Model, dataset: Dataset, rows: Rows) -> pd.DataFrame:
    """The model's decisions on these rows, from the same code that serves it."""
    return model.decide(dataset.frame.iloc[rows]).assign(row=rows).set_axis(pd.Index(rows))


def answer(fitted: Fitted, dataset: Dataset, rows: Rows) -> ScoredRows:
    model, frame = fitted.model, dataset.frame.iloc[rows]
    scored = model.scored(frame)
    gate, evidence = model.gate, model.gate.evidence(*scored, None, None)
    best = choose_answers(scored.probabilities, evidence.answers, fitted.better_answers)
    by_threshold = fitted.threshold.scores(scored, by=frame)
    cases = decisions(model, dataset, rows).assign(
        confidence=evidence.confidence,
        ranking=by_threshold if fitted.ranks_by_cost else pd.col("score"),
        best_answer=np.array(model.classes, dtype=object)[best],
        novel=~dataset.labels.iloc[rows].isin(model.classes).to_numpy(),
        by_threshold=above_cut(by_threshold),
    )
    scores = {
        kind: gate.candidate(kind).scores(scored, frame, by=frame) for kind in gate.candidates_
    }
    return ScoredRows(cases, pd.DataFrame(scores, index=cases.index))


def pool(outer_folds: Sequence[ScoredRows]) -> ScoredRows:
    """The answers of all outer folds, for the kinds of gate that were tried in every one."""
    return ScoredRows(
        pd.concat([outer_fold.cases for outer_fold in outer_folds]).sort_index(),
        pd.concat([outer_fold.candidates for outer_fold in outer_folds], join="inner").sort_index(),
    )
