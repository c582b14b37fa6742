"""A run's model as MLflow calls it."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from demur.portable.loading import load
from demur.portable.run_model import RunModel

OUTPUTS = {"predicted": "string", "rejected": "boolean", "answer": "string", "score": "double"}


@dataclass(frozen=True)
class Served:
    model: RunModel

    @classmethod
    def of(cls, path: str) -> Self:
        return cls(load(path))

    def predict(self, model_input: pd.DataFrame, params: object = None) -> pd.DataFrame:
        decisions = self.model.decide_alone(model_input)[list(OUTPUTS)]
        # None, where a missing text would become NaN, which is not JSON.
        return decisions.assign(
            answer=decisions["answer"].astype(object).mask(decisions["rejected"], None)
        )
