from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from demur.catalogue.requests import PageNumber
from demur.serving.requests import SPOT_SHARE, SpotShare
from demur.specs.base import RowId, Spec, Text
from demur.specs.fields import option

AlertKind = Literal[
    "accepted error",
    "capacity",
    "new class",
    "drift",
    "upstream version",
    "missing spot checks",
    "no cases",
    "no labels",
]

MOST_LABELS = 5000
"""A shadow is compared on so many of its latest labelled cases."""


class MonitoringSpec(Spec):
    spot_checks: Annotated[SpotShare, option("Labels", "Spot checks")] = SPOT_SHARE
    """The share of accepted answers to flag for review, such as 5%. Give 0 only if you label
    accepted cases at random yourself."""
    label_days: Annotated[float, Field(gt=0, le=3650), option("Labels", "Days to wait")] = 7
    """How long a label may take before it counts as missing."""
    quiet_hours: Annotated[
        Annotated[float, Field(ge=0, le=100_000)] | None,
        AfterValidator(lambda hours: hours or None),
        option("Labels", "Hours with no case"),
    ] = None
    """How long cases may pause. Left empty, or at 0, it follows from the longest recent pause."""

    accepted_error: Annotated[bool, option("Alerts", "Accepted error")] = True
    """More accepted answers are wrong than the run's limit or promise allows."""
    capacity: Annotated[bool, option("Alerts", "Capacity")] = True
    """More cases are rejected than the run's limit allows."""
    new_class: Annotated[bool, option("Alerts", "New class")] = True
    """A label names a class that the live model lacks."""
    drift: Annotated[bool, option("Alerts", "Drift")] = True
    """The scores or the inputs have clearly moved from those of the run."""
    upstream_version: Annotated[bool, option("Alerts", "Upstream version")] = True
    """Cases name another version of your model than the gate was fitted to."""
    missing_spot_checks: Annotated[bool, option("Alerts", "Missing spot checks")] = True
    """Many spot checks have not come back in time."""
    no_cases: Annotated[bool, option("Alerts", "No cases")] = True
    """Cases have stopped coming."""
    no_labels: Annotated[bool, option("Alerts", "No labels")] = True
    """Labels have stopped coming, while cases wait for them."""

    def raises(self, kind: AlertKind) -> bool:
        return bool(getattr(self, kind.replace(" ", "_")))


class AlertListing(PageNumber):
    deployment_id: RowId | None = Field(default=None, description="Only this deployment's alerts.")
    open: bool | None = Field(default=None, description="Only open alerts, or only closed ones.")
    per_page: int = Field(default=25, ge=1, le=1000)


class AcknowledgementSpec(Spec):
    note: Text = Field(default="", max_length=2000, title="Note")
    """What you are doing about it, for the others."""


class ShadowSpec(Spec):
    model_id: RowId = Field(title="Model")
    """The challenger, which will answer the same cases without being served."""
