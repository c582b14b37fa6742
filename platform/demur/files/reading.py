"""A file as a dataset, with a preview of how it was read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from demur.dataset import Column, ColumnKind, Dataset
from demur.errors import InputError
from demur.files import kinds
from demur.files.cells import Cells, decimal_mark
from demur.files.formats import read_table
from demur.files.preview import ColumnPreview, ColumnsError, Preview
from demur.files.probabilities import find_probabilities, read_probabilities
from demur.files.spec import ReadingSpec
from demur.files.table import Table
from demur.settings import Settings
from demur.wording import counted, listed, option, quoted

_ANOTHER_LABEL = f"or choose another column with {option('label')}"
_FIRST_ROWS = 10


@dataclass(frozen=True)
class Reading:
    dataset: Dataset
    preview: Preview


def read_dataset(
    source: Path | bytes, spec: ReadingSpec, settings: Settings, name: str | None = None
) -> Reading:
    """Read a file of any supported format. `name` is only shown; the content decides the format.

    When the file splits into columns but one of them is at fault, the error is a `ColumnsError`,
    which carries the preview.
    """
    expected = [*kinds.LABEL_NAMES, "id"]
    expected += [spec.label] if spec.label and not spec.label.isdigit() else []
    reader = _Reader(read_table(source, spec, settings, expected), spec, settings)
    dataset = reader.read()
    preview = reader.preview(dataset, name or (source.name if isinstance(source, Path) else ""))
    if preview.problem:
        raise ColumnsError(preview)
    return Reading(dataset, preview)


def preview_dataset(
    source: Path | bytes, spec: ReadingSpec, settings: Settings, name: str | None = None
) -> Preview:
    """The preview, even of a table that needs correcting: see its `problem`."""
    try:
        return read_dataset(source, spec, settings, name).preview
    except ColumnsError as error:
        return error.preview


class _Reader:
    """Works through a table's columns, carrying on past a problem so that all can be shown."""

    def __init__(self, table: Table, spec: ReadingSpec, settings: Settings) -> None:
        self.table, self.spec, self.settings = table, spec, settings
        self.decimal = decimal_mark(table, spec)
        self.warnings = list(table.warnings)
        self.problems: list[str] = []
        self.kinds: dict[str, ColumnKind] = {}
        self.values: dict[str, pd.Series] = {}
        self.class_names: dict[str, str] = {}
        self.label: str | None = None
        self.guessed = False

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems.append(str(error))

    def _cells(self, name: str) -> Cells:
        return Cells(self.table, name, self.spec, self.decimal)

    def read(self) -> Dataset:
        for step in (self._apply_options, self._read_label, self._read_probabilities):
            with self._noting_problems():
                step()
        for name in self.table.columns:
            if name not in self.values:
                self._read_column(name)
        with self._noting_problems():
            self._check_features()
        values = {name: self.values[name] for name in self.table.columns}
        columns = tuple(
            Column(name, self.kinds[name], int(series.isna().sum()), self.class_names.get(name))
            for name, series in values.items()
        )
        return Dataset(pd.DataFrame(values, copy=False), columns)

    def _apply_options(self) -> None:
        spec = self.spec
        chosen: dict[ColumnKind, list[str]] = {
            "label": [spec.label] if spec.label else [],
            "ignored": spec.ignore,
            "identifier": spec.identifier,
            "numeric": spec.numeric,
            "categorical": spec.categorical,
        }
        for kind, references in chosen.items():
            for name in map(self.table.find, references):
                if self.kinds.setdefault(name, kind) != kind:
                    raise InputError(
                        f"Column {quoted(name)} cannot be both {self.kinds[name]} and {kind}."
                    )

    def _read_label(self) -> None:
        label = next((name for name, kind in self.kinds.items() if kind == "label"), None)
        if self.spec.label and label is None:
            return
        if label is None:
            free = {n: self._cells(n) for n in self.table.columns if n not in self.kinds}
            label = kinds.guess_label(free, self.settings.max_classes)
            self.guessed = label.casefold() not in kinds.LABEL_NAMES
        if self.guessed:
            self.warnings.append(
                f"The label is a guess: {quoted(label)}. To change it, set {option('label')}."
            )
        self.label, self.kinds[label] = label, "label"
        labels = self._cells(label).text(missing=[""])
        present = labels.notna().to_numpy()
        if not present.any():
            raise InputError(f"The label column, {quoted(label)}, is empty.")
        if not present.all():
            self.warnings.append(
                f"Left out {counted(int((~present).sum()), 'row')} with no label, "
                f"from {self.table.place(int(present.argmin()))} on."
            )
            self.table = self.table.keep(present)
        self.values[label] = labels[present].reset_index(drop=True)
        self._check_classes(label, self.values[label].value_counts())

    def _check_classes(self, label: str, counts: "pd.Series[int]") -> None:
        if len(counts) > self.settings.max_classes:
            raise InputError(
                f"Column {quoted(label)} has {len(counts):,} classes, past the limit of "
                f"{self.settings.max_classes:,}. Raise DEMUR_MAX_CLASSES, {_ANOTHER_LABEL}."
            )
        self.warnings += kinds.flag_spellings(label, counts.index, "classes")
        if rare := sorted(counts.index[counts < 5]):
            self.warnings.append(f"Classes with fewer than 5 rows: {listed(rare)}.")

    def _read_probabilities(self) -> None:
        labels = set(self.values[self.label].unique()) if self.label in self.values else set()
        free = [name for name in self.table.columns if name not in self.kinds]
        self.class_names = find_probabilities(free, labels, self.spec, self.warnings)
        if self.class_names:
            self.kinds |= dict.fromkeys(self.class_names, "probability")
            columns = [self._cells(name) for name in self.class_names]
            self.values |= read_probabilities(columns, self.spec.scale, self.warnings)
        elif self.label and len(labels) == 1:
            raise InputError(
                f"Column {quoted(self.label)} holds only one class, {listed(labels)}. "
                f"Add rows of a second class, {_ANOTHER_LABEL}."
            )

    def _read_column(self, name: str) -> None:
        cells = self._cells(name)
        kind = self.kinds.get(name) or self.table.declared.get(name)
        try:
            self.kinds[name], self.values[name] = kinds.read_column(cells, kind, self.warnings)
        except InputError as error:
            self.problems.append(str(error))
            self.kinds[name] = kind or ("ignored" if cells.looks_like_dates else "numeric")
            self.values[name] = cells.text()

    def _check_features(self) -> None:
        if not {"numeric", "categorical", "probability"} & set(self.kinds.values()):
            unused = [name for name, kind in self.kinds.items() if kind != "label"]
            raise InputError(
                f"No column is left to learn from. To use one of {listed(unused)}, "
                f"set {option('numeric')} or {option('categorical')}."
                if unused
                else f"The table has only one column. If it has more, set {option('separator')}."
            )

    def preview(self, dataset: Dataset, name: str) -> Preview:
        frame = dataset.frame
        columns = [_describe(column, frame[column.name]) for column in dataset.columns]
        used = dataset.names("numeric", "categorical", "probability", "label")
        repeated = _repeated_rows(frame, used)
        if constant := [c.name for c in columns if c.name in dataset.features and c.distinct == 1]:
            self.warnings.append(f"Columns that hold only one value: {listed(constant)}.")
        if repeated:
            self.warnings.append(f"Rows that repeat an earlier row: {repeated:,}.")
        classes = {}
        if self.label in self.values:
            counts = frame[self.label].value_counts()[: self.settings.max_classes].sort_index()
            classes = {str(label): int(count) for label, count in counts.items()}
        first = (cells[:_FIRST_ROWS].to_pylist() for cells in self.table.columns.values())
        return Preview(
            name=name,
            rows=len(frame),
            label=self.label,
            label_guessed=self.guessed,
            classes=classes,
            columns=columns,
            repeated_rows=repeated,
            warnings=self.warnings,
            first_rows=[[text[:200] or None for text in row] for row in zip(*first, strict=True)],
            layout=self.table.layout,
            problem=self.problems[0] if self.problems else None,
        )


def _repeated_rows(frame: pd.DataFrame, names: list[str]) -> int:
    if not names:
        return 0
    hashes = pd.util.hash_pandas_object(frame[names], index=False)
    return len(frame) - _distinct(hashes)


def _distinct(values: pd.Series) -> int:
    if values.dtype.kind not in "fu":
        return values.nunique()
    ordered = np.sort(values.dropna())  # Several times faster than hashing a million numbers.
    return int((ordered[1:] != ordered[:-1]).sum()) + bool(len(ordered))


def _describe(column: Column, values: pd.Series) -> ColumnPreview:
    preview = ColumnPreview(
        name=column.name, kind=column.kind, missing=column.missing, distinct=_distinct(values)
    )
    if preview.distinct and values.dtype.kind == "f":
        preview.low, preview.high = float(values.min()), float(values.max())
    elif preview.distinct and values.dtype.kind == "M":
        preview.low, preview.high = values.min().isoformat(), values.max().isoformat()
    return preview
