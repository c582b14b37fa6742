"""A file as a dataset, with a preview of how it was read."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from demur.dataset import INPUT_KINDS, Column, ColumnKind, Dataset
from demur.errors import InputError
from demur.files import kinds
from demur.files.cells import Cells, decimal_mark
from demur.files.describing import FIRST_ROWS, describe
from demur.files.formats import read_table
from demur.files.outputs import read_outputs
from demur.files.preview import ColumnsError, Preview
from demur.files.spec import ReadingSpec
from demur.files.table import Table
from demur.files.unpacking import is_packed, unpacked
from demur.outputs.calibration import calibrated
from demur.outputs.classes import label_positions, pairs_of
from demur.outputs.each_class import NotNumbersError
from demur.outputs.finding import find_outputs
from demur.outputs.leaks import find_leaks
from demur.outputs.search import Hints
from demur.outputs.shape import Outputs
from demur.outputs.survey import Survey
from demur.settings import Settings
from demur.values import as_classes, with_one_spelling
from demur.wording import counted, listed, option, quoted

_ANOTHER_LABEL = f"or choose another column with {option('label')}"


@dataclass(frozen=True)
class Reading:
    dataset: Dataset
    preview: Preview
    table: Table
    """The cells of the dataset's rows."""


def read_dataset(
    source: Path | bytes, spec: ReadingSpec, settings: Settings, name: str | None = None
) -> Reading:
    """Read a file of any supported format. `name` is only shown; the content decides the format.

    When the file splits into columns but one of them is at fault, the error is a `ColumnsError`,
    which carries the preview.
    """
    expected = [*kinds.LABEL_NAMES, *kinds.TRUTH_NAMES, "id"]
    expected += [spec.label] if spec.label and not spec.label.isdigit() else []
    table = read_table(source, spec, settings, expected)
    whole = [*filter(None, [spec.label]), *spec.categorical, *spec.identifier, *spec.ignore]
    kept, forced = (set(filter(None, map(table.match, names))) for names in (whole, spec.score))
    forced = {name for name in forced if is_packed(table.columns[name])}
    reader = _Reader(unpacked(table, settings, forced=forced, kept=kept), spec, settings)
    dataset = reader.read()
    preview = reader.preview(dataset, name or (source.name if isinstance(source, Path) else ""))
    if preview.problem:
        raise ColumnsError(preview)
    return Reading(dataset, preview, reader.table)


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
        self.outputs: Outputs | None = None
        self._parsed: dict[str, Cells] = {}
        self.label: str | None = None
        self.guessed = False

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems.append(str(error))

    def _cells(self, name: str) -> Cells:
        return self._parsed.setdefault(name, Cells(self.table, name, self.spec, self.decimal))

    def _survey(self, names: Iterable[str]) -> Survey:
        return Survey(names, lambda name: self._cells(name).numbers_or_text(), len(self.table))

    @property
    def _free(self) -> list[str]:
        """The columns that have no kind yet."""
        return [name for name in self.table.columns if name not in self.kinds]

    def read(self) -> Dataset:
        for step in (self._apply_options, self._read_label, self._read_outputs):
            with self._noting_problems():
                step()
        inferred = self._free
        for name in self.table.columns:
            if name not in self.values:
                self._read_column(name)
            self._parsed.pop(name, None)
        if not self.problems:
            self._leave_out_leaks([n for n in inferred if self.kinds[n] in INPUT_KINDS])
        with self._noting_problems():
            self._check_features()
        scored = self.outputs.class_of_scores if self.outputs else {}
        values = {name: self.values[name] for name in self.table.columns}
        columns = tuple(
            Column(name, self.kinds[name], int(series.isna().sum()), scored.get(name))
            for name, series in values.items()
        )
        return Dataset(pd.DataFrame(values, copy=False), columns, self.outputs)

    def _apply_options(self) -> None:
        spec = self.spec
        chosen: dict[ColumnKind, list[str]] = {
            "label": [spec.label] if spec.label else [],
            "ignored": spec.ignore,
            "identifier": spec.identifier,
            "numeric": spec.numeric,
            "categorical": spec.categorical,
            "probability": spec.score,
            "predicted": spec.predicted,
        }
        for kind, references in chosen.items():
            for name in self.table.find_all(references):
                if self.kinds.setdefault(name, kind) != kind:
                    raise InputError(
                        f"Column {quoted(name)} cannot be both {self.kinds[name]} and {kind}."
                    )
        for name in set(self.table.nested).intersection(self._free):
            self.kinds[name] = "ignored"
            self.warnings.append(
                f"Column {quoted(name)} holds lists or objects with no values at fixed places, so "
                "it is left out."
            )

    def _read_label(self) -> None:
        label = next((name for name, kind in self.kinds.items() if kind == "label"), None)
        if self.spec.label and label is None:
            return
        if label is None:
            free = {name: self._cells(name) for name in self._free}
            survey = self._survey(self.table.columns)
            label = kinds.guess_label(free, survey, self.settings.max_classes)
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
            self.table, self._parsed = self.table.keep(present), {}
        self.values[label] = with_one_spelling(labels[present].reset_index(drop=True))
        self._check_classes(label, classes := self.values[label].unique().tolist())
        self.warnings += kinds.flag_spellings(label, classes, "classes")

    def _check_classes(self, label: str, classes: Collection[str]) -> None:
        if len(classes) > self.settings.max_classes:
            raise InputError(
                f"Column {quoted(label)} has {len(classes):,} classes, past the limit of "
                f"{self.settings.max_classes:,}. Raise DEMUR_MAX_CLASSES, {_ANOTHER_LABEL}."
            )

    def _read_outputs(self) -> None:
        if self.problems or not self.label:
            return
        labels, spec, table = self.values[self.label].rename(self.label), self.spec, self.table
        scores, predicted = tuple(table.find_all(spec.score)), tuple(table.find_all(spec.predicted))
        hints = Hints(
            spec.probabilities, scores, predicted, spec.positive, spec.scale, pairs_of(spec.classes)
        )
        offered = {*self._free, *scores, *predicted}
        survey = self._survey(name for name in table.columns if name in offered)
        try:
            outputs = find_outputs(survey, labels, hints, self.warnings)
        except NotNumbersError as error:
            cells = self._cells(error.column)
            cells.whole(cells.numbers, "number", "Mend the cell.")
            raise
        if outputs is None:
            if labels.nunique() == 1:
                raise InputError(
                    f"Column {quoted(self.label)} holds only one class, {listed(labels[:1])}. "
                    f"Add rows of a second class, {_ANOTHER_LABEL}."
                )
            return
        self.kinds |= dict.fromkeys(outputs.scores, "probability")
        self.kinds |= dict.fromkeys(outputs.class_columns, "predicted")
        self._check_classes(self.label, outputs.classes)
        columns = {name: self._cells(name) for name in outputs.columns}
        self.values |= read_outputs(outputs, table, columns, outputs.scale, self.warnings)
        self.values[self.label], self.outputs = as_classes(labels, outputs.classes), outputs

    def _leave_out_leaks(self, features: list[str]) -> None:
        assert self.label
        frame = pd.DataFrame(self.values, copy=False)
        outputs, labels = self.outputs, frame[self.label]
        scored = calibrated(outputs, frame, labels).read(frame) if outputs and features else None
        leaks = find_leaks(
            frame[features], label_positions(labels, outputs.classes if outputs else ()), scored
        )
        if not outputs and len(leaks) == len(features):
            return  # With no other feature, the table is simply an easy one.
        for name, fault in leaks.items():
            self.warnings.append(
                f"Column {quoted(name)} {fault}, so it is left out. If it is known before the "
                f"label is, put it back with {option(self.kinds[name])}."
            )
            self.kinds[name] = "ignored"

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
        if set(INPUT_KINDS).isdisjoint(self.kinds.values()):
            unused = [name for name, kind in self.kinds.items() if kind != "label"]
            raise InputError(
                f"No column is left to learn from. To use one of {listed(unused)}, "
                f"set {option('numeric')} or {option('categorical')}."
                if unused
                else f"The table has only one column. If it has more, set {option('separator')}."
            )

    def preview(self, dataset: Dataset, name: str) -> Preview:
        first = zip(*(c[:FIRST_ROWS].to_pylist() for c in self.table.columns.values()), strict=True)
        layout, most = self.table.layout, self.settings.max_classes
        preview = describe(dataset, name, layout, most, self.warnings, list(first))
        preview.label_guessed, preview.problem = self.guessed, next(iter(self.problems), None)
        return preview
