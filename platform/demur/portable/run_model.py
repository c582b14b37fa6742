"""A run's model, as the library offers it."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from demur.dataset import Column
from demur.errors import InputError
from demur.files.cases import read_cases
from demur.method.archive import FilePath, write_file
from demur.method.explaining import as_reason
from demur.method.gate import Gate
from demur.method.model import Model
from demur.method.model_file import dump_model
from demur.settings import Settings, load_settings
from demur.wording import listed


@dataclass(frozen=True, repr=False)
class RunModel:
    """It reads cases as a deployment does: by the names of the dataset's columns, in any order."""

    model: Model

    def __repr__(self) -> str:
        return f"<Demur model with a {self.gate_.kind_} gate, reading {listed(self.input_names_)}>"

    @property
    def gate_(self) -> Gate:
        return self.model.gate

    @property
    def classes_(self) -> tuple[str, ...]:
        return self.model.classes

    @property
    def input_names_(self) -> tuple[str, ...]:
        return tuple(column.name for column in self._columns)

    def decide(self, X: pd.DataFrame, *, streams: Iterable[Hashable] | None = None) -> pd.DataFrame:
        """Each row's `predicted` class, whether it is `rejected`, the `answer` and the `score`.

        A model that votes needs each row's stream, and the rows in the order of their time.
        """
        voting, decisions = self.model.voting, self.decide_alone(X)
        if (voting is None) != (streams is None):
            raise InputError(
                "This model uses voting, so pass each row's stream as streams=."
                if voting
                else "This model does not use voting, so leave out streams=."
            )
        if voting and streams is not None:
            if len(streams := list(streams)) != len(X):
                raise InputError(f"streams has {len(streams)} values, but X has {len(X)} rows.")
            answers = list(voting.answers(decisions.pop("ballot"), streams))
            decisions["answer"] = pd.Series(answers, X.index, dtype="str")
        return decisions

    def decide_alone(self, X: pd.DataFrame) -> pd.DataFrame:
        """The decisions before any voting."""
        return self.model.decide(self._read(X)).set_index(X.index)

    def reasons(self, X: pd.DataFrame) -> "pd.Series[str]":
        """Why each row is rejected, in sentences. It is missing where the answer is accepted."""
        frame = self._read(X)
        cases = [
            dict(zip(self.input_names_, row, strict=True)) for row in frame.itertuples(index=False)
        ]
        texts = [as_reason(each.reasons) for each in self.model.decide_cases(cases)]
        return pd.Series(texts, X.index, dtype="str", name="reason")

    def save(self, path: FilePath) -> None:
        write_file(path, dump_model(self.model))

    def save_onnx(self, path: FilePath) -> None:
        from demur.method.exporting.models import of_model  # Slow to import, and seldom needed.

        write_file(path, of_model(self.model))

    @cached_property
    def _settings(self) -> Settings:
        return load_settings()

    @cached_property
    def _columns(self) -> list[Column]:
        """A file of format 1 may leave out those that only its gate reads."""
        columns, read = {c.name: c for c in self.model.inputs}, self.gate_.features_
        for name, is_text in zip(read.names, read.categorical, strict=True) if read else ():
            columns.setdefault(name, Column(name, "categorical" if is_text else "numeric"))
        return list(columns.values())

    def _read(self, X: pd.DataFrame) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            raise InputError(
                f"A run's model takes a DataFrame with the columns {listed(self.input_names_)}."
            )
        if not len(X):
            return X.reindex(columns=list(self.input_names_))[:0]
        return read_cases(X, self._columns, self._settings, outputs=self.model.outputs).frame
