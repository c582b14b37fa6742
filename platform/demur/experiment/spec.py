"""The options of an experiment, from which its form and the command's flags are generated."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import BeforeValidator, Field, create_model, field_validator, model_validator
from pydantic.fields import FieldInfo

from demur.errors import ConflictError
from demur.method.classifiers.base import CLASSIFIERS
from demur.method.gates.auto import kinds_to_try
from demur.method.gates.base import GATES
from demur.method.kinds import AnyKind, Kinds
from demur.method.limits.terms import Limits
from demur.method.utilities import Utilities
from demur.specs.base import Key, Spec, Text, Texts, Words
from demur.specs.fields import STORED, OneOf, option

ProtocolName = Literal["held-out", "nested", "paper"]


class _Choices(Limits):
    """The options that belong to no one kind of gate or classifier."""

    by: Annotated[Texts, option("Groups", "Report by")] = ()
    """Columns such as sex or region, for whose groups the figures are given apart. The classifier
    and the gate do not read them."""
    by_in_model: Annotated[bool, option("Groups", "Let the model read them")] = False
    """The columns to report by stay among the features."""
    limits_by_group: Annotated[bool, option("Groups", "Keep the limits within each group")] = False
    """Each group gets a cut of its own, so new cases must come with those columns."""

    gate: Annotated[str, OneOf(lambda: ("auto", *GATES.all())), option("Gate", "Kind of gate")] = (
        "auto"
    )
    """How to decide on a rejection. With auto, the kinds are compared by cross-validation, and the
    simpler one is kept unless another is clearly better."""
    gate_candidates: Annotated[Words, option("Gate", "Kinds that auto tries")] = ()
    """Kinds for auto to try besides none and threshold, as in bayes,logistic. By default, all."""
    use_inputs: Annotated[bool, option("Gate", "Show the inputs to the gate")] = True
    """Learned gates also read each case's features, which usually gains more."""
    second_level: Annotated[Text | None, option("Gate", "Second level")] = None
    """Adds a gate on the gate, which may overrule a rejection. Give its own four utilities, as in
    tp=1,fn=0.35,fp=0,tn=0.85."""

    classifier: Annotated[
        str,
        OneOf(lambda: ("auto", *CLASSIFIERS.all(), "probabilities")),
        option("Classifier", "Kind of classifier"),
    ] = "auto"
    """With auto, the dataset's own probabilities if it has any, and otherwise a blend of several
    kinds of model. Setting an option of naive Bayes selects naive Bayes alone."""

    own_answers: Annotated[bool, option("Classifier", "Keep your model's own answers")] = True
    """If the dataset has a column of answers, the gate judges those. Without this, each answer is
    chosen from the model's scores by what mistakes cost."""
    upstream_version: Annotated[Key | None, option("Classifier", "Version of your model")] = None
    """The version of your own model that gave the dataset's scores. A deployment flags the cases
    that name another."""

    protocol: Annotated[ProtocolName, option("Protocol", "Protocol")] = "held-out"
    """held-out keeps some rows out of training and scores them once. nested cross-validates the
    whole fit, for small data. paper fits and chooses the gate in-sample, as published."""
    split: Annotated[
        Literal["auto", "stratified", "copies", "group", "time"], option("Protocol", "Split")
    ] = "auto"
    """Holds out rows at random within each class, each with its exact copies, whole groups, or
    the latest rows. With auto, it follows the group column, the time column or voting, if one is
    given, and keeps copies together if many rows were copied."""
    group_column: Annotated[Text | None, option("Protocol", "Group column")] = None
    """Rows with the same value in this column stay on the same side of every split."""
    time_column: Annotated[Text | None, option("Protocol", "Time column")] = None
    """The column that orders the rows in time. Left empty, the file's order is used."""
    held_out_share: Annotated[
        float, Field(ge=0.01, le=0.9), option("Protocol", "Share held out")
    ] = 0.2
    """The share of the rows that is kept out of training, to measure the model on."""
    folds: Annotated[int, Field(ge=2, le=20), option("Protocol", "Folds")] = 5
    """Folds of the cross-validation that makes every choice."""
    withhold: Annotated[Texts, option("Protocol", "Withheld classes")] = ()
    """Classes kept out of all training, to see whether the gate rejects a class it never saw."""
    weight_column: Annotated[Text | None, option("Protocol", "Weight column")] = None
    """The column that says how many cases each row stands for."""
    seed: Annotated[int, Field(ge=0, lt=2**31), option("Protocol", "Seed")] = 0
    """The same seed gives the same split and the same model."""

    vote_window: Annotated[
        Annotated[int, Field(ge=1, le=10_000)] | None, option("Voting", "Samples that vote")
    ] = None
    """Answer by a vote among this many of the latest samples. Left empty, there is no voting."""
    vote_top: Annotated[int, Field(ge=1, le=100), option("Voting", "Classes that get points")] = 3
    """A sample gives N, N−1, …, 1 points to its top N classes, or N to UNKNOWN if rejected."""
    stream_column: Annotated[Text | None, option("Voting", "Stream column")] = None
    """Only samples of the same stream vote together. Left empty, each group is a stream, or else
    all rows are one."""


def _options_of_kinds() -> dict[str, tuple[object, FieldInfo]]:
    """Kinds may share an option by inheriting it, but no name may have two meanings."""
    known = dict(_Choices.model_fields)
    for kinds in (GATES, CLASSIFIERS):
        for kind in kinds.all():
            for name, field in kinds.options([kind]).items():
                if repr(known.setdefault(name, field)) != repr(field):
                    raise ConflictError(f"Rename the option {name} of {kind}: that name is taken.")
    return {
        name: (f.annotation, f) for name, f in known.items() if name not in _Choices.model_fields
    }


if TYPE_CHECKING:

    class _KindOptions(Spec): ...

else:
    _KindOptions = create_model("KindOptions", __base__=Spec, **_options_of_kinds())


class ExperimentSpec(_KindOptions, _Choices):
    """Every choice of an experiment but its dataset and its profiles."""

    @classmethod
    def stored(cls, values: object) -> Self:
        """A stored spec, which opens even if a package that added a kind has since been removed."""
        return cls.model_validate(values, extra="ignore", context=STORED)

    @property
    def gates(self) -> list[str]:
        paper, must_reject = self.protocol == "paper", self.max_error is not None
        return kinds_to_try(self.gate, self.gate_candidates, paper, must_reject)

    @property
    def limits(self) -> Limits:
        return Limits(**self.model_dump(include=set(Limits.model_fields)))

    def options_of(self, kinds: Kinds[AnyKind]) -> dict[str, object]:
        """The options of all these kinds, by the names under which the kinds declare them."""
        return {name.removeprefix(kinds.prefix): getattr(self, name) for name in kinds.options()}

    def unused_options(self, chosen_gate: str | None = None) -> set[str]:
        """The options that have no effect on the model, given the others and its kind of gate."""
        gate = chosen_gate or self.gate
        gates = [kind for name, kind in GATES.all().items() if gate in ("auto", name)]
        used = {
            *GATES.options([kind.name for kind in gates]),
            *CLASSIFIERS.options(None if self.classifier == "auto" else [self.classifier]),
        }
        unused = {
            "gate_candidates": self.gate != "auto",
            "use_inputs": not any(kind.reads_inputs for kind in gates),
            "held_out_share": self.protocol == "nested",
            "vote_top": not self.vote_window,
            "confidence": self.max_error is None,
            "by_in_model": not self.by,
            "limits_by_group": not self.by,
            "own_answers": self.classifier not in ("auto", "probabilities"),
        }
        of_kinds = {*GATES.options(), *CLASSIFIERS.options()}
        return {name for name, holds in unused.items() if holds} | (of_kinds - used)

    @field_validator("second_level")
    @classmethod
    def _four_utilities(cls, text: str | None) -> str | None:
        if text is not None and Utilities.parse(text).refined:
            raise ValueError("the second level takes the four generic utilities only")
        return text

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        paper, by = self.protocol == "paper", self.split_kind
        faults = {
            "A split by group needs a group column": by == "group" and not self.group_column,
            "A group column needs the split by group": by != "group" and self.group_column,
            "A time column needs the split by time": by == "stratified" and self.time_column,
            "Voting needs rows in sequence: split by time or by group": (
                by == "stratified" and self.vote_window
            ),
            "A stream column is for voting: say how many samples vote": (
                self.stream_column and not self.vote_window
            ),
            "The nested protocol needs at least 3 folds": (
                self.protocol == "nested" and self.folds < 3
            ),
            "The nested protocol would train on the future: split by time under held-out": (
                self.protocol == "nested" and by == "time"
            ),
            "The paper's protocol has the bayes gate and the two thresholds only": (
                paper and self.gate in GATES.all() and not GATES[self.gate].in_paper
            ),
            "The paper's protocol takes the held-out share twice, so it can be 0.4 at most": (
                paper and self.held_out_share > 0.4
            ),
            "The paper's protocol has no second level": paper and self.second_level,
        }
        if found := [fault for fault, holds in {**faults, **self._about_limits}.items() if holds]:
            raise ValueError(". ".join(found))
        return self

    @property
    def can_promise_errors(self) -> bool:
        return not any(self.model_copy(update={"max_error": 0.5})._about_limits.values())

    @property
    def _about_limits(self) -> Mapping[str, object]:
        promised = self.max_error is not None
        return {
            "The paper's protocol is in-sample, so it takes no limits": (
                self.limited and self.protocol == "paper"
            ),
            "A vote changes which cases are rejected, so no limit would hold. Leave out one": (
                self.limited and self.vote_window
            ),
            "Errors cannot be promised for rows in time order, since later cases may differ from "
            "earlier ones. Leave out the limit on errors, or the split by time": (
                promised and self.split_kind == "time" and not self.vote_window
            ),
            "A second level accepts rejected answers, which would break the limit on errors": (
                promised and self.second_level
            ),
            "The gate 'none' rejects nothing, so it cannot keep to a limit on errors": (
                promised and self.gate == "none"
            ),
            "To keep limits within each group, give a limit and a column to report by": (
                self.limits_by_group and not (self.limited and self.by)
            ),
        }

    @property
    def split_kind(self) -> Literal["stratified", "copies", "group", "time"]:
        """Copies share their group and their time, so a split by either keeps them together."""
        if self.split not in ("auto", "copies"):
            return self.split
        if self.group_column:
            return "group"
        if self.time_column or self.vote_window:
            return "time"
        return "copies" if self.split == "copies" else "stratified"

    @property
    def structural_columns(self) -> set[str]:
        """The columns that group, order or weight the rows, and so are never features."""
        named = (self.group_column, self.time_column, self.weight_column, self.stream_column)
        return {name for name in named if name}.union(() if self.by_in_model else self.by)


StoredSpec = Annotated[ExperimentSpec, BeforeValidator(ExperimentSpec.stored)]
