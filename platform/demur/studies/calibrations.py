"""A team's calibration tables: built once by a worker, and looked up ever after."""

from pydantic import TypeAdapter
from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.estimation.table import CalibrationTable, Setting
from demur.store.audit import create
from demur.store.database import lock, through_outages
from demur.store.rows import Json
from demur.studies.tables import CalibrationRow, StudyRow
from demur.work.attempts import Attempt


def find_table(session: Session, team_id: int, digest: str, trials: int) -> CalibrationTable | None:
    query = select(CalibrationRow).filter_by(team_id=team_id, digest=digest, trials=trials)
    if (row := session.scalar(query)) is None:
        return None
    setting = {part: getattr(row, part) for part in Setting.model_fields}
    content = TypeAdapter(Json).validate_python(row.content)
    return CalibrationTable.model_validate({"setting": setting, **content})


class StoredTables:
    """A team's calibration tables. Each is saved once built, so a retry need not rebuild it."""

    def __init__(self, attempt: Attempt[StudyRow]) -> None:
        self._attempt = attempt

    def find(self, setting: Setting, trials: int) -> CalibrationTable | None:
        with self._attempt.job.db.transaction() as session:
            return find_table(session, self._attempt.row.team_id, setting.digest, trials)

    def keep(self, table: CalibrationTable) -> None:
        through_outages()(self._add, table)

    def _add(self, table: CalibrationTable) -> None:
        digest = table.setting.digest
        with self._attempt.owning() as (session, study):
            # Another worker may have built the same table meanwhile, from the same seed.
            lock(session, CalibrationRow.__tablename__, study.team_id, digest)
            if find_table(session, study.team_id, digest, table.trials):
                return
            row = CalibrationRow(
                team_id=study.team_id,
                author_id=study.author_id,
                digest=digest,
                trials=table.trials,
                content=table.model_dump(mode="json", exclude={"setting"}),
                **table.setting.model_dump(mode="json"),
            )
            create(session, None, row, study_id=study.id)
