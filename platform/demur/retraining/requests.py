"""When a deployment is retrained, and who decides on the result."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from demur.catalogue.requests import PageNumber
from demur.specs.base import Spec, Text
from demur.specs.fields import option, spec_fields
from demur.specs.moments import PastMoment


class PolicySpec(Spec):
    """A person can always ask for retraining; the other causes are chosen here."""

    new_class: Annotated[
        bool, option("Causes", "A new class", "A label names a class that the live model lacks.")
    ] = True
    changed_features: Annotated[
        bool,
        option(
            "Causes",
            "Changed features",
            "Cases arrive with a new column, or with one of the model's columns left empty.",
        ),
    ] = True
    changed_upstream: Annotated[
        bool,
        option(
            "Causes",
            "A new upstream version",
            "Cases name another version of the model of yours that gives the probabilities.",
        ),
    ] = True
    revised_profile: Annotated[
        bool,
        option("Causes", "A revised profile", "The live model's profile gets other utilities."),
    ] = True
    gain_floor: Annotated[
        Annotated[float, Field(ge=-1, le=1)] | None,
        option("Causes", "Gain floor", "Retrain when the recent realised net gain is below this."),
    ] = None
    new_labels: Annotated[
        Annotated[int, Field(ge=1, le=10**9)] | None,
        option("Causes", "New labels", "Retrain after this many more cases have been labelled."),
    ] = None
    every_hours: Annotated[
        Annotated[float, Field(gt=0, le=100_000)] | None,
        option("Causes", "Schedule, in hours", "Retrain this long after the last event ended."),
    ] = None

    min_labels: Annotated[
        int,
        Field(ge=20, le=10**6),
        option(
            "Data",
            "Labels needed",
            "An event waits until this many of the live version's cases are labelled.",
        ),
    ] = 200
    window_share: Annotated[
        float,
        Field(ge=0.1, le=0.9),
        option(
            "Data",
            "Share sealed",
            "The latest share of those cases is sealed, to compare the two models on.",
        ),
    ] = 0.4
    max_rows: Annotated[
        int,
        Field(ge=20, le=5 * 10**6),
        option(
            "Data",
            "Most rows",
            "A snapshot keeps this many of the latest rows. Lower it to forget old data sooner.",
        ),
    ] = 100_000

    promotion: Annotated[
        Literal["approval", "automatic"],
        option("Decision", "Promotion", "Wait for a person's approval, or decide automatically."),
    ] = "approval"
    evidence: Annotated[
        Literal["interval", "estimate"],
        option(
            "Decision",
            "Evidence needed",
            "Automatic promotion needs the whole 95% interval of the challenger's lead above "
            "zero, or only its estimate.",
        ),
    ] = "interval"
    second_person: Annotated[
        bool,
        option(
            "Decision",
            "Someone else must approve",
            "Whoever asked for an event, or wrote the policy that did, cannot approve it. Serving "
            "any other model, or turning this off, takes two people.",
        ),
    ] = False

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
            raise ValueError("The most rows must be at least the labels needed")
        return self


class ReasonSpec(Spec):
    reason: Text = Field(
        default="", max_length=2000, title="Reason", description="Why, for the record."
    )


class RollbackSpec(ReasonSpec):
    version: int | None = Field(
        default=None,
        ge=1,
        title="Version",
        description="Roll back only if this version is live, so that a repeat changes nothing.",
    )


class EventPaging(PageNumber):
    per_page: int = Field(default=10, ge=1, le=1000)


class MomentSpec(Spec):
    at: PastMoment = Field(title="Time", description="In UTC, unless it names a zone.")
