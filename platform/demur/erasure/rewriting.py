"""Taking rows out of a stored dataset, and out of what its runs have stored."""

import hmac
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.dataset import Dataset
from demur.erasure.copies import families
from demur.erasure.plans import Plan, Rows
from demur.erasure.tables import ErasureRow
from demur.experiment.blanking import blanked, lone_groups, vanished_categories
from demur.experiment.spec import ExperimentSpec
from demur.files.describing import describe
from demur.files.parquet import content_hash, to_parquet
from demur.files.preview import Preview
from demur.method.model_file import forgetting, without_categories
from demur.monitoring.tables import ReferenceDataRow
from demur.runs.tables import ModelRow, RunRow, SharedFit, SplitRow
from demur.store.blobs import get_blob, put_blob
from demur.store.erasing import drop_blobs, rewrite
from demur.store.rows import Erasable, Json


@dataclass
class Rewriting:
    plan: Plan
    caller: Caller | None
    erasure_id: int
    models: list[int] = field(default_factory=list)
    """Those whose files were rewritten."""
    dropped: set[str] = field(default_factory=set)
    """The digests of the files that held the rows."""
    _key: bytes = field(default_factory=secrets.token_bytes)

    def carry_out(self) -> None:
        kin = families([rows.stored for rows in self.plan.found.values()])
        for key, rows in self.plan.found.items():
            self._rewrite_dataset(rows, kin[key])
        drop_blobs(self.plan.session, self.dropped)

    def _rewrite_dataset(self, rows: Rows, family: int) -> None:
        session, stored = self.plan.session, rows.stored
        runs = session.scalars(select(RunRow).filter_by(dataset_id=stored.id)).all()
        self._forget_categories(rows)
        table = blanked(rows.table, rows.chosen, _specs(session, stored.id))
        self.dropped.update(filter(None, (stored.table_blob, stored.file_blob)))
        self._rewrite(
            stored,
            table_blob=put_blob(session, to_parquet(table)),
            content_hash=content_hash(table),
            preview=_preview(Preview.model_validate(stored.preview), table),
            erased_rows=int((~table.present).sum()),
            file_blob=None,  # It may be of any format, so it goes as a whole.
            reading=None,
            family=family,
        )
        for split in session.scalars(select(SplitRow).filter_by(dataset_id=stored.id)).all():
            # Hashes that were equal stay so, but no longer follow from the rows.
            renamed = hmac.new(self._key, split.held_out_hash.encode(), "sha256").hexdigest()
            self._rewrite(split, held_out_hash=renamed)
        session.execute(delete(SharedFit).where(SharedFit.key.in_({r.shared_fit for r in runs})))

    def _forget_categories(self, rows: Rows) -> None:
        session = self.plan.session
        gone = categories_to_forget(self.plan, rows)
        models = select(ModelRow).join(RunRow).where(RunRow.dataset_id == rows.stored.id)
        for model in session.scalars(models.order_by(ModelRow.id)).all() if gone else ():
            if file := without_categories(get_blob(session, model.model_blob), gone):
                self.dropped.add(model.model_blob)
                self.models.append(model.id)
                self._rewrite(model, model_blob=put_blob(session, file))
            summary = session.scalar(select(ReferenceDataRow).filter_by(model_id=model.id))
            if summary and (content := _without(summary.content, gone)) != summary.content:
                self._rewrite(summary, content=content)

    def _rewrite(self, row: Erasable, **values: object) -> None:
        rewrite(self.plan.session, self.caller, self.erasure_id, row, **values)


def categories_to_forget(plan: Plan, rows: Rows) -> dict[str, set[str]]:
    """The categories that models must no longer name.

    Rows expire one after another, so a common category would seem rare by its last rows. The
    first expiry in a dataset therefore settles which are rare, and removes all of those.
    """
    specs, present = _specs(plan.session, rows.stored.id), rows.table.present
    if plan.kind == "expiry":
        touched = ErasureRow.rows[str(rows.stored.id)].is_not(None)
        earlier = exists().where(ErasureRow.kind == "expiry", touched)
        if plan.session.scalar(select(earlier)):
            return {}
        return vanished_categories(rows.table, present, specs, only_rare=True)
    in_bulk = not plan.is_about_people or not (present & ~rows.chosen).any()
    return vanished_categories(rows.table, rows.chosen, specs, only_rare=in_bulk)


def groups_that_stay(plan: Plan, rows: Rows) -> set[str]:
    """The columns in which only these rows have a group, whose name the runs' figures keep."""
    specs = _specs(plan.session, rows.stored.id)
    return lone_groups(rows.table, rows.chosen, specs) if plan.is_about_people else set()


def _specs(session: Session, dataset_id: int) -> list[ExperimentSpec]:
    own = select(RunRow.spec).filter_by(dataset_id=dataset_id, status="succeeded")
    return [ExperimentSpec.stored(spec) for spec in session.scalars(own)]


def _preview(before: Preview, table: Dataset) -> Json:
    """Its counts stay, its cells and ranges are those of the rest, and its warnings go."""
    after = describe(table.remainder(), before.name, before.layout, len(before.classes))
    columns = [
        old.model_copy(update={"low": new.low, "high": new.high})
        for old, new in zip(before.columns, after.columns, strict=True)
    ]
    changes = {"columns": columns, "first_rows": after.first_rows, "warnings": []}
    return before.model_copy(update=changes).model_dump(mode="json")


def _without(summary: Json, gone: Mapping[str, set[str]]) -> Json:
    inputs = {
        name: each | {"categories": forgetting(each["categories"], gone.get(name, ()))}
        for name, each in summary["inputs"].items()
    }
    return summary | {"inputs": inputs}
