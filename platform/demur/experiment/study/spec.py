"""The options of a study, from which its form and the command's flags are generated."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from demur.estimation.presets import PRESETS, PresetName
from demur.estimation.values import EstimatorName
from demur.method.utilities import Utilities
from demur.specs.base import Spec, Text, Texts
from demur.specs.fields import option

MAX_FEATURES = 5
MIN_ROWS, MAX_ROWS = 8, 1_000

RuleName = Literal["auto", "lda", "qda", "3nn", "naive-bayes", "histogram", "gate"]


class StudySpec(Spec):
    """Every choice of a study but its dataset."""

    features: Annotated[
        Texts,
        option(
            "Question",
            "Features",
            f"Up to {MAX_FEATURES} columns; left empty, the first that the rule can use. Choose "
            "them from what you knew beforehand: picking them by these labels makes every "
            "estimate too good.",
        ),
    ] = ()
    rule: Annotated[RuleName, option("Question", "Rule")] = "auto"
    """How the classifier is fitted: linear (lda) or quadratic (qda) discriminant, three nearest
    neighbours (3nn), naive-bayes, or the majority in each bin (histogram). With gate, the study
    values rejecting a model's answers. With auto: gate for a table of probabilities, lda for
    numbers, and histogram for categories."""
    prior: Annotated[
        PresetName,
        option(
            "Question",
            "Prior",
            "How well you expected the features to separate the classes, before you saw these rows."
            + " ".join(f"{name.capitalize()}: {p.belief}" for name, p in PRESETS.items()),
        ),
    ] = "open"
    positive: Annotated[Text | None, option("Classes", "Class to detect")] = None
    """A study tells one class from all the others. Left empty with more than two classes, it is the
    most common one."""
    prevalence: Annotated[
        Annotated[float, Field(gt=0, lt=1)] | None, option("Classes", "Its share in real use")
    ] = None
    """From 0 to 1. Give it if you know it, and always if you chose how many rows of each class to
    collect. Left empty, the rows count as a random sample."""
    metafeature: Annotated[Text | None, option("Gate", "Metafeature")] = None
    """The one metafeature that the gate reads, by name or letter, such as entropy or margin. Left
    empty, the highest probability."""
    utilities: Annotated[Text | None, option("Gate", "Utilities")] = None
    """What the gate's four outcomes are worth. Left empty, tp=1,fn=0.35,fp=0,tn=0.85."""
    estimator: Annotated[EstimatorName | None, option("Calibration", "Main estimator")] = None
    """Every estimator is calibrated; this one is also tried under the other priors. Left empty,
    cross-validation, or for a gate its in-sample gain (resubstitution)."""
    bins: Annotated[
        Annotated[int, Field(ge=2, le=32)] | None, option("Calibration", "Bins for each feature")
    ] = None
    """For naive-bayes, histogram and gate. Left empty, 4, or 2 for a histogram of several
    features."""
    trials: Annotated[
        Annotated[int, Field(ge=1000, le=200_000)] | None,
        option("Calibration", "Simulated samples"),
    ] = None
    """How many samples build each calibration table. Left empty, 10,000 up to 100 rows, and fewer
    above."""
    seed: Annotated[int, Field(ge=0, lt=2**32), option("Calibration", "Seed")] = 0
    """Seeds the folds and the resamples of your rows."""

    @field_validator("features")
    @classmethod
    def _a_handful(cls, features: tuple[str, ...]) -> tuple[str, ...]:
        distinct = tuple(dict.fromkeys(features))
        if len(distinct) > MAX_FEATURES:
            raise ValueError(f"choose at most {MAX_FEATURES}, not {len(distinct)}")
        return distinct

    @field_validator("utilities")
    @classmethod
    def _readable(cls, text: str | None) -> str | None:
        return None if text is None else str(Utilities.parse(text))

    @model_validator(mode="after")
    def _share_of_a_named_class(self) -> Self:
        if self.prevalence is not None and self.positive is None:
            raise ValueError("Name the class to detect (positive) whose prevalence this is")
        return self
