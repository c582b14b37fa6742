"""As much of a confusion matrix as a page can show."""

from dataclasses import dataclass

import numpy as np

from demur.experiment.report import Confusion

_MOST_CLASSES = 20


@dataclass(frozen=True)
class Excerpt:
    """Each row has a cell for each class shown, then one for all `hidden` classes if any are."""

    classes: list[str]
    hidden: int
    accepted: list[list[int]]
    rejected: list[int]
    without_gate: list[list[int]]


def excerpt(confusion: Confusion) -> Excerpt:
    """The whole matrix, or the rows of the classes with the most wrong answers."""
    accepted, without_gate = np.array(confusion.accepted), np.array(confusion.without_gate)
    wrong = without_gate.sum(axis=1) - without_gate.diagonal()
    shown = np.sort(np.argsort(-wrong, kind="stable")[:_MOST_CLASSES])
    hidden = len(confusion.classes) - len(shown)

    def cut(matrix: np.ndarray) -> list[list[int]]:
        rows = matrix[shown]
        rest = [rows.sum(axis=1) - rows[:, shown].sum(axis=1)] if hidden else []
        return [row.tolist() for row in np.column_stack([rows[:, shown], *rest])]

    return Excerpt(
        classes=[confusion.classes[k] for k in shown],
        hidden=hidden,
        accepted=cut(accepted),
        rejected=[confusion.rejected[k] for k in shown],
        without_gate=cut(without_gate),
    )
