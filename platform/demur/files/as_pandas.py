"""A table's rows as pandas reads them, for a team's model that was trained on such a frame."""

import io
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from demur.files.cells import decimal_mark
from demur.files.spec import SEPARATORS, ReadingSpec
from demur.files.table import Table
from demur.values import tidy


@dataclass(frozen=True)
class AsPandas:
    """The rows are those of `table`, which Demur read from the file. The cells are untidied."""

    file: Path
    table: Table
    spec: ReadingSpec

    def frame(self, as_text: Collection[str]) -> pd.DataFrame:
        if self.table.layout.format == "Parquet" and not self.table.layout.gzipped:
            return pd.read_parquet(self.file).rename(columns=tidy).iloc[self.table.lines - 1]
        cells = pd.DataFrame({name: each.to_pandas() for name, each in self.table.columns.items()})
        return pd.read_csv(
            io.StringIO(cells.replace(self.padded).to_csv(index=False)),
            dtype=dict.fromkeys(as_text, "str"),
            decimal="," if decimal_mark(self.table, self.spec) == "comma" else ".",
            na_values=self.spec.missing,
            low_memory=False,
        )

    @cached_property
    def padded(self) -> dict[str, dict[str, str]]:
        """By column, each text that the file writes only with spaces around it, and how."""
        layout = self.table.layout
        if not layout.separator or not layout.header:
            return {}
        written = pd.read_csv(
            self.file,
            sep=SEPARATORS.get(layout.separator, layout.separator),
            encoding=layout.encoding,
            skiprows=layout.header - 1,
            compression="gzip" if layout.gzipped else None,
            dtype="str",
            index_col=False,
            on_bad_lines="skip",
        )
        found = {}
        for name, cells in written.rename(columns=tidy).items():
            texts = set(cells[pd.to_numeric(cells, errors="coerce").isna()].dropna())
            if own := {text.strip(): text for text in sorted(texts) if text.strip() not in texts}:
                found[str(name)] = own
        return found
