"""What a model delivers out of fold on its own training rows, by which a sweep chooses."""

import numpy as np
import pandas as pd

from demur.dataset import Dataset
from demur.experiment.held_out import held_out_decisions
from demur.experiment.spec import ExperimentSpec
from demur.method.decision import Decided, above_cut
from demur.method.model import Model
from demur.method.splits import Rows
from demur.method.valuation import value
from demur.outputs.shape import Scored


def selection_delivered(
    dataset: Dataset, spec: ExperimentSpec, model: Model, rows: Rows, scored: Scored
) -> float:
    """`scored` is what the classifier said of the `rows` that the gate was given."""
    gate = model.gate
    evidence = gate.evidence(*scored, None, None).take(gate.cv_rows_)
    rejected = above_cut(gate.cv_scores_)
    if model.second_level:
        rejected[rejected] = ~above_cut(model.second_level.cv_scores_)
    predicted = np.array(model.classes, dtype=object)[evidence.answers]
    cases = pd.DataFrame({"row": rows[gate.cv_rows_], "predicted": predicted, "rejected": rejected})
    if model.voting:
        decided = Decided(evidence.answers, gate.cv_scores_, rejected)
        cases["ballot"] = pd.Series(
            list[object](model.ballots(evidence.probabilities, decided)), dtype=object
        )
    decisions = held_out_decisions(cases, dataset, spec, model.classes, gate.kind_)
    return decisions.mean(value(decisions, model.utilities).deliveries)
