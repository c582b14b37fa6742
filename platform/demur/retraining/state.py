"""What a deployment's live model was fitted to, and what its cases are like now."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from demur.dataset import INPUT_KINDS, Column
from demur.datasets.tables import DatasetRow
from demur.experiment.spec import ExperimentSpec
from demur.files.logged import offered_columns
from demur.files.preview import Preview
from demur.method.model import Model
from demur.profiles.profiles import stored_utilities
from demur.profiles.tables import ProfileRow
from demur.retraining.tables import EventRow
from demur.runs.tables import ModelRow, RunRow
from demur.serving.deployments import live_version
from demur.serving.live import stored_model
from demur.serving.tables import DeploymentRow, PredictionRow, VersionRow
from demur.serving.unkept import is_unkept, with_whole_inputs
from demur.settings import Settings
from demur.store.rows import Json

RECENT = 100
"""So many of the latest cases show which columns and which upstream version callers send."""

FEWEST = 20
"""Fewer cases than this show nothing: they may have been typed in to try the model out."""


@dataclass
class DeploymentState:
    """Each fact is read when it is first needed, from the one session."""

    session: Session
    settings: Settings
    deployment: DeploymentRow

    @cached_property
    def live(self) -> ModelRow:
        return self.session.get_one(ModelRow, live_version(self.session, self.deployment).model_id)

    @cached_property
    def model(self) -> Model:
        return stored_model(self.session, self.live.model_blob)

    @cached_property
    def run(self) -> RunRow:
        return self.session.get_one(RunRow, self.live.run_id)

    @cached_property
    def origin(self) -> RunRow:
        """The run that a person deployed, from which the live model descends by retraining."""
        made_by = self._event
        return self.session.get_one(RunRow, made_by.origin_run_id) if made_by else self.run

    @cached_property
    def profiles(self) -> list[ProfileRow]:
        """The latest version of each of the run's profiles, the live model's own first."""
        ids = dict.fromkeys([self.live.profile_id, *self.run.profile_ids])
        latest = (self._latest(self.session.get_one(ProfileRow, each)) for each in ids)
        return list(dict.fromkeys(latest))

    @property
    def profile_revised(self) -> bool:
        own = self.session.get_one(ProfileRow, self.live.profile_id)
        return not stored_utilities(own.utilities).values_like(
            stored_utilities(self.profiles[0].utilities)
        )

    @cached_property
    def origin_upstream(self) -> str | None:
        """The version that the run names, or else the one that was served first."""
        if named := self.origin.spec.get("upstream_version"):
            return str(named)
        served = select(VersionRow.number).join(ModelRow).filter_by(run_id=self.origin.id)
        numbers = served.where(VersionRow.deployment_id == self.deployment.id)
        first = select(PredictionRow.upstream_version).where(
            PredictionRow.deployment_id == self.deployment.id, PredictionRow.version.in_(numbers)
        )
        return _commonest(self.session.scalars(first.order_by(PredictionRow.id).limit(FEWEST)))

    @property
    def fitted_upstream(self) -> str | None:
        data = self._event.data if self._event else None
        return data["upstream_version"] if data else self.origin_upstream

    @cached_property
    def upstream(self) -> str | None:
        """The version that most of the recent cases name. One that names none has its run's."""
        if not self._recent:
            return self.fitted_upstream
        return _commonest(name or self.run.spec.get("upstream_version") for name, _ in self._recent)

    @property
    def of_present_upstream(self) -> list[ColumnElement[bool]]:
        """The deployment's cases that come from `upstream`."""
        row, named = PredictionRow, RunRow.spec["upstream_version"].as_string()
        served = select(VersionRow.number).filter_by(deployment_id=self.deployment.id)
        fitted = served.join(ModelRow).join(RunRow).where(named.is_not_distinct_from(self.upstream))
        unnamed = row.upstream_version.is_(None) & row.version.in_(fitted)
        same = unnamed | (row.upstream_version == self.upstream) if self.upstream else unnamed
        return [row.deployment_id == self.deployment.id, same]

    @cached_property
    def fitted_inputs(self) -> list[Column]:
        """The columns that the live model was chosen from."""
        return self._columns(self.run)[0]

    @property
    def unkept_inputs(self) -> list[str]:
        """The columns that the live model reads, and that the log leaves out."""
        return [
            c.name for c in self.model.inputs if is_unkept(c.name, self.deployment.unkept or ())
        ]

    @cached_property
    def is_whole(self) -> ColumnElement[bool]:
        """The cases that still have every input that the live model reads."""
        names = [column.name for column in self.model.inputs]
        return with_whole_inputs(self.session, self.deployment, names)

    @cached_property
    def inputs(self) -> list[Column]:
        """The columns that a challenger may read, since callers send them and fill them in."""
        if not self._recent or self.unkept_inputs:
            return self.fitted_inputs
        original, reserved = self._columns(self.origin)
        known = list({column.name: column for column in (*original, *self.fitted_inputs)}.values())
        latest = [inputs for _, inputs in self._recent]
        offered = offered_columns(latest, known, reserved, self.settings)
        if len(latest) < RECENT:
            return offered
        filled = Counter(n.casefold() for row in latest for n in row if row[n] not in (None, ""))
        outputs = self.model.outputs.columns if self.model.outputs else ()
        return [
            column
            for column in offered
            if column.name in outputs
            or filled[column.name.casefold()] >= self._fewest_filled(column.name)
        ]

    @cached_property
    def _event(self) -> EventRow | None:
        own = select(EventRow).filter_by(deployment_id=self.deployment.id, run_id=self.run.id)
        return self.session.scalar(own)

    @cached_property
    def _recent(self) -> list[tuple[str | None, Json]]:
        query = select(PredictionRow.upstream_version, PredictionRow.inputs, self.is_whole)
        query = query.filter_by(deployment_id=self.deployment.id, version=self.deployment.version)
        rows = self.session.execute(query.order_by(PredictionRow.id.desc()).limit(RECENT)).all()
        kept = [(upstream, inputs) for upstream, inputs, is_whole in rows if is_whole and inputs]
        return kept if len(kept) >= FEWEST else []

    @cached_property
    def _share_filled(self) -> dict[str, float]:
        preview = self._preview(self.origin)
        return {column.name: 1 - column.missing / preview.rows for column in preview.columns}

    def _fewest_filled(self, name: str) -> int:
        """A tenth of what is usual for the column, so that a sparse one may have empty spells."""
        return int(RECENT * self._share_filled[name] / 10) if name in self._share_filled else 2

    def _columns(self, run: RunRow) -> tuple[list[Column], list[str]]:
        """A finished run's input columns, and the names of its other columns."""
        spec, columns = ExperimentSpec.stored(run.spec), self._preview(run).columns
        unread = spec.structural_columns
        if not spec.own_answers and (outputs := self.model.outputs):
            unread |= {c.name for c in columns if c.kind == "predicted"} - set(outputs.columns)
        inputs, others = [], []
        for column in columns:
            if column.kind in INPUT_KINDS and column.name not in unread:
                inputs.append(Column(column.name, column.kind))
            else:
                others.append(column.name)
        return inputs, others

    def _preview(self, run: RunRow) -> Preview:
        return Preview.model_validate(self.session.get_one(DatasetRow, run.dataset_id).preview)

    def _latest(self, profile: ProfileRow) -> ProfileRow:
        same = select(ProfileRow).filter_by(team_id=profile.team_id, name=profile.name)
        later = same.filter_by(archived_at=None).where(ProfileRow.id > profile.id)
        return self.session.scalar(later.order_by(ProfileRow.id.desc()).limit(1)) or profile


def _commonest(names: Iterable[str | None]) -> str | None:
    return next((name for name, _ in Counter(names).most_common(1)), None)
