"""A request for a new version of a profile."""

from pydantic import Field, model_validator

from demur.method.utilities import OUTCOMES, Utilities
from demur.specs.base import Name, Spec, Text


class UtilitiesSpec(Spec):
    """`Utilities` as JSON. Each refined cell is a verdict, two classes and a utility."""

    tp: float = Field(title="TP", description=OUTCOMES["tp"])
    fn: float = Field(title="FN", description=OUTCOMES["fn"])
    fp: float = Field(title="FP", description=OUTCOMES["fp"])
    tn: float = Field(title="TN", description=OUTCOMES["tn"])
    refined: list[tuple[Text, Text, Text, float]] = Field(default=[])

    @model_validator(mode="after")
    def _valid(self) -> "UtilitiesSpec":
        self.build()
        return self

    @classmethod
    def of(cls, utilities: Utilities) -> "UtilitiesSpec":
        return cls.parse(utilities.to_dict())

    def build(self) -> Utilities:
        return Utilities.from_dict(self.model_dump())


class ProfileSpec(Spec):
    name: Name = Field(title="Name", description="An existing name gets a new version.")
    utilities: UtilitiesSpec
    rationale: Text = Field(
        default="", max_length=20_000, title="Rationale", description="Why these utilities?"
    )
