"""What an erasure would touch."""

from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from demur.audit.tables import VerificationRow
from demur.dataset import Dataset
from demur.datasets.datasets import load_dataset
from demur.datasets.tables import DatasetRow
from demur.erasure.row_numbers import as_ranges
from demur.erasure.tables import Kind
from demur.method.arrays import Flags
from demur.method.splits import Role, Split
from demur.runs.tables import ModelRow, RunRow, SplitRow
from demur.serving.tables import DeploymentRow
from demur.store.blobs import get_blob
from demur.store.rows import UNFINISHED, Work
from demur.studies.tables import StudyRow
from demur.wording import quoted


@dataclass
class Rows:
    """Some rows of a stored dataset. With none, the dataset only loses its uploaded file."""

    stored: DatasetRow
    table: Dataset
    chosen: Flags

    def emptied(self) -> "Rows":
        return Rows(self.stored, self.table, np.zeros_like(self.chosen))


@dataclass
class Plan:
    session: Session
    kind: Kind
    deployment: DeploymentRow | None = None
    dataset: DatasetRow | None = None
    cases: list[int] = field(default_factory=list)
    """The ids of predictions."""
    found: dict[int, Rows] = field(default_factory=dict)
    """By the id of the dataset."""
    former_holders: list[int] = field(default_factory=list)
    """The snapshots that may have held one of the cases, until its inputs expired."""
    unknown: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _doubts: dict[int, dict[str, Flags]] = field(default_factory=dict)

    @property
    def team_id(self) -> int:
        named = self.deployment or self.dataset
        assert named
        return named.team_id

    @property
    def is_about_people(self) -> bool:
        """Whether it singles rows out, where the others remove data in bulk."""
        return self.kind in ("cases", "rows")

    def open(self, stored: DatasetRow) -> Rows:
        """The rows that have been found in a dataset so far."""
        if stored.id in self.found:
            return self.found[stored.id]
        return Rows(stored, load_dataset(self.session, stored), np.zeros(stored.rows, dtype=bool))

    def add(self, rows: Rows, more: Flags) -> bool:
        """Add rows, and say whether any of them is new to the plan and not yet erased."""
        new = more & rows.table.present & ~rows.chosen
        if new.any():
            rows.chosen |= new
            self.found[rows.stored.id] = rows
        return bool(new.any())

    def doubt(self, rows: Rows, flags: Flags, sign: str) -> None:
        """Remember rows that may be the same people's, since they have this `sign` of it."""
        if (flags := flags & rows.table.present).any():
            signs = self._doubts.setdefault(rows.stored.id, {})
            signs[sign] = signs.get(sign, False) | flags

    def all_notes(self) -> list[str]:
        """The notes, after a sentence on the doubtful rows that it has not come to erase."""
        told = []
        for key, signs in sorted(self._doubts.items()):
            name = self.session.get_one(DatasetRow, key).name
            named: Flags | bool = self.found[key].chosen if key in self.found else False
            for sign, flags in sorted(signs.items()):
                if (left := flags > named).any():
                    told.append(
                        f"Dataset {key}, {quoted(name)}, has {sign} in other rows, which stay: "
                        f"{as_ranges(left):.200}. If they are about the same person, erase those "
                        "rows too."
                    )
                named = named | flags
        return [*told, *self.notes]

    def unfinished_work(self) -> list[Work]:
        """The work that may have the rows in memory. It stays locked."""
        runs = select(RunRow.id).where(RunRow.dataset_id.in_(self.found))
        queries: list[Select[Work]] = []
        for table, concerned in (
            (RunRow, RunRow.dataset_id.in_(self.found)),
            (StudyRow, StudyRow.dataset_id.in_(self.found)),
            (VerificationRow, VerificationRow.run_id.in_(runs)),
        ):
            query = select(table).where(concerned, table.status.in_(UNFINISHED))
            queries.append(query.order_by(table.id).with_for_update(of=table, key_share=True))
        return [row for query in queries for row in self.session.scalars(query)]

    def learned_by(self) -> list[int]:
        """The models that were fitted to one of the rows, or chosen with its help."""
        query = select(ModelRow.id, RunRow.dataset_id, SplitRow.assignment_blob)
        query = query.join_from(ModelRow, RunRow).join(SplitRow, SplitRow.id == RunRow.split_id)
        former = select(DatasetRow.id).where(
            DatasetRow.id.in_(self.former_holders) | DatasetRow.copy_of.in_(self.former_holders)
        )
        suspects = select(ModelRow.id).join(RunRow).where(RunRow.dataset_id.in_(former))
        found = set(self.session.scalars(suspects))
        for model_id, dataset_id, assignment in self.session.execute(
            query.where(RunRow.dataset_id.in_(self.found))
        ).all():
            roles = Split.from_bytes(get_blob(self.session, assignment)).roles
            if np.isin(roles[self.found[dataset_id].chosen], (Role.TRAINING, Role.TEST)).any():
                found.add(model_id)
        return sorted(found)
