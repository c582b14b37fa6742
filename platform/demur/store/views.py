"""The plain values that services return, which pages, the API and commands all show."""

from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from demur.store.rows import UNFINISHED, Status

Item = TypeVar("Item")

_SECONDS_TO_JUDGE_PACE = 3


class View(BaseModel):
    model_config = ConfigDict(
        from_attributes=True, frozen=True, json_schema_mode_override="serialization"
    )


class OwnedView(View):
    id: int
    team_id: int
    team: str
    author: str
    created_at: datetime


class CataloguedView(OwnedView):
    name: str
    tags: list[str]
    notes: str
    archived_at: datetime | None


class WorkView(CataloguedView):
    status: Status
    attempt: int
    stage: str | None
    stage_started_at: datetime | None
    progress: float | None
    heartbeat_at: datetime | None
    started_at: datetime | None
    finished_at: datetime | None
    error: str | None

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def seconds_left(self) -> float | None:
        """How long the present stage should still take, at its pace up to the last report.

        It is None until enough has been done to tell, and once that time has run out.
        """
        if self.finished or not (self.progress and self.stage_started_at and self.heartbeat_at):
            return None
        spent = (self.heartbeat_at - self.stage_started_at).total_seconds()
        since = (datetime.now(UTC) - self.heartbeat_at).total_seconds()
        left = spent * (1 - self.progress) / self.progress - since
        return left if spent >= _SECONDS_TO_JUDGE_PACE and left > 0 else None


class Page(View, Generic[Item]):
    items: list[Item]
    total: int
    page: int
    per_page: int

    @classmethod
    def model_parametrized_name(cls, params: tuple[Any, ...]) -> str:
        """A name without brackets, which OpenAPI does not allow."""
        return f"{params[0].__name__}Page"

    @property
    def pages(self) -> int:
        return max(1, -(-self.total // self.per_page))
