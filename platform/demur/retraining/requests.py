from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from demur.catalogue.requests import PageNumber
from demur.monitoring.requests import MOST_LABELS
from demur.serving.requests import UnmetLimits
from demur.specs.base import Spec, Text
from demur.specs.fields import option, spec_fields
from demur.specs.moments import PastMoment


class PolicySpec(Spec):
    """A person can always ask for retraining; the other causes are chosen here."""

    new_class: Annotated[bool, option("Causes", "A new class")] = True
    """A label names a class that the live model lacks."""
    changed_features: Annotated[bool, option("Causes", "Changed features")] = True
    """Cases arrive with a new column, or with one of the model's columns left empty."""
    changed_upstream: Annotated[bool, option("Causes", "A new upstream version")] = True
    """Cases name another version of the model of yours that gives the probabilities."""
    revised_profile: Annotated[bool, option("Causes", "A revised profile")] = True
    """The live model's profile gets other utilities."""
    on_alert: Annotated[bool, option("Causes", "An alert")] = False
    """An alert says that the accepted error or the share rejected is too high."""
    on_drift: Annotated[bool, option("Causes", "Drift")] = False
    """An alert says that the scores or the inputs have drifted."""
    gain_floor: Annotated[
        Annotated[float, Field(ge=-1, le=1)] | None, option("Causes", "Gain floor")
    ] = None
    """Retrain when the recent realised net gain falls below this."""
    new_labels: Annotated[
        Annotated[int, Field(ge=1, le=10**9)] | None, option("Causes", "New labels")
    ] = None
    """Retrain after this many more cases have been labelled."""
    every_hours: Annotated[
        Annotated[float, Field(gt=0, le=100_000)] | None, option("Causes", "Schedule, in hours")
    ] = None
    """Retrain this long after the last event ended."""

    min_labels: Annotated[int, Field(ge=20, le=10**6), option("Data", "Labels needed")] = 200
    """An event waits until this many of the live version's cases are labelled."""
    window_share: Annotated[float, Field(ge=0.1, le=0.9), option("Data", "Share held out")] = 0.4
    """The latest share of the labelled cases is held out, to compare the two models on."""
    max_rows: Annotated[int, Field(ge=20, le=5 * 10**6), option("Data", "Most rows")] = 100_000
    """A snapshot keeps this many of the latest rows. Lower it to forget old data sooner."""

    promotion: Annotated[Literal["approval", "automatic"], option("Decision", "Promotion")] = (
        "approval"
    )
    """Wait for a person's approval, or decide automatically."""
    evidence: Annotated[Literal["interval", "estimate"], option("Decision", "Evidence needed")] = (
        "interval"
    )
    """Automatic promotion needs the whole 95% interval of the challenger's lead above zero, or only
    its estimate."""
    shadow_labels: Annotated[
        Annotated[int, Field(ge=20, le=MOST_LABELS)] | None, option("Decision", "Labels in shadow")
    ] = None
    """Promote nothing until the challenger has run in shadow on this many labelled live cases.
    Automatic promotion then goes by those."""
    second_person: Annotated[bool, option("Decision", "Someone else must approve")] = False
    """Whoever asked for an event, or wrote the policy that did, cannot approve it. Serving any
    other model, or turning this off, takes two people."""

    @property
    def watches(self) -> bool:
        """Whether any cause is on."""
        causes = (field for field in spec_fields(PolicySpec) if field.section == "Causes")
        values = (getattr(self, field.name) for field in causes)
        return any(value is not None and value is not False for value in values)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.second_person and self.promotion == "automatic":
            raise ValueError("Automatic promotion has no approver: set promotion to approval")
        if self.max_rows < self.min_labels:
            raise ValueError("A snapshot must keep at least as many rows as the labels needed")
        return self


class ReasonSpec(Spec):
    reason: Text = Field(default="", max_length=2000, title="Reason")
    """Why, for the record."""


class ApprovalSpec(ReasonSpec):
    allow_unmet_limits: UnmetLimits = False


class RollbackSpec(ReasonSpec):
    version: int | None = Field(default=None, ge=1, title="Version")
    """Roll back only if this version is live, so that a repeat changes nothing."""


class EventPaging(PageNumber):
    per_page: int = Field(default=10, ge=1, le=1000)


class MomentSpec(Spec):
    at: PastMoment = Field(title="Time", description="In UTC, unless it names a zone.")
