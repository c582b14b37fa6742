"""What an experiment may be asked to do. The form and the command's flags are made from this."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from demur.method.gates.kinds import GateKind
from demur.method.search.plan import Strategy
from demur.method.utilities import Utilities
from demur.specs.base import Spec, Text
from demur.specs.fields import option

ClassifierKind = Literal["auto", "naive-bayes", "logistic", "boosted", "probabilities"]
ProtocolName = Literal["held-out", "nested", "paper"]


def _listed(value: object) -> list[object]:
    """Let one item stand for a list of one."""
    return list(value) if isinstance(value, list | tuple) else [value]


def _numbers(value: object) -> list[str]:
    """Let numbers be typed on one line, with commas or spaces between them."""
    return " ".join(map(str, _listed(value))).replace(",", " ").split()


BinCounts = Annotated[
    tuple[Annotated[int, Field(ge=2, le=4096)], ...],
    Field(max_length=16),
    BeforeValidator(_numbers),
]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_listed)]


class ExperimentSpec(Spec):
    """Every choice of an experiment but its dataset and its profiles."""

    gate: Annotated[
        GateKind,
        option(
            "Gate",
            "Kind of gate",
            "How to decide on a rejection. With auto, the kinds are compared by cross-validation, "
            "and the simpler one is kept unless another is clearly better.",
        ),
    ] = "auto"
    use_inputs: Annotated[
        bool,
        option(
            "Gate",
            "Show the inputs to the gate",
            "Learned gates also read each case's features, which usually gains more.",
        ),
    ] = True
    gate_search: Annotated[
        Strategy,
        option("Gate", "Metafeature search", "How the bayes gate chooses its metafeatures."),
    ] = "auto"
    gate_bins: Annotated[
        Annotated[int, Field(ge=2, le=4096)] | None,
        option(
            "Gate",
            "Bins of the bayes gate",
            "Bins for each metafeature. Left empty, cross-validation chooses.",
        ),
    ] = None
    second_level: Annotated[
        Text | None,
        option(
            "Gate",
            "Second level",
            "Adds a gate on the gate, which may overrule a rejection. Give its own four "
            "utilities, as in tp=1,fn=0.35,fp=0,tn=0.85.",
        ),
    ] = None

    classifier: Annotated[
        ClassifierKind,
        option(
            "Classifier",
            "Kind of classifier",
            "With auto, the dataset's own probabilities if it has any, and otherwise naive Bayes.",
        ),
    ] = "auto"
    search: Annotated[
        Strategy,
        option(
            "Classifier",
            "Feature search",
            "How naive Bayes chooses its features. With auto, exhaustive up to 16 features, "
            "and hybrid above.",
        ),
    ] = "auto"
    keep_best: Annotated[
        bool,
        option(
            "Classifier",
            "Keep only the best subsets",
            "Stores the best subsets of each size and the distribution of scores, not every "
            "evaluation. An exhaustive search of more than 22 features needs it.",
        ),
    ] = False
    bins: Annotated[
        BinCounts,
        option(
            "Classifier",
            "Bin counts to try",
            "Each count gets its own search, as in 8,16,32. Left empty, they suit the data's size.",
        ),
    ] = ()
    binning: Annotated[
        Literal["auto", "quantile", "equal-width"],
        option("Classifier", "Binning", "Bins of equal counts (quantile) or of equal width."),
    ] = "auto"
    smoothing: Annotated[
        Annotated[float, Field(ge=1e-6, le=1000)] | None,
        option("Classifier", "Smoothing", "Added to each bin's count, so that none is zero."),
    ] = None
    prior: Annotated[
        Literal["auto", "empirical", "uniform", "given"],
        option(
            "Classifier",
            "Prior",
            "The classes' shares in the training rows (empirical), equal shares, or given ones.",
        ),
    ] = "auto"
    class_priors: Annotated[
        Texts,
        option("Classifier", "Given prior", "A share for every class, as in B=0.9,M=0.1."),
    ] = ()
    costs: Annotated[
        Texts,
        option(
            "Classifier",
            "Misclassification costs",
            "Searches features by cost, not accuracy. B:M=5 makes predicting B for an actual M "
            "cost 5; any other error costs 1.",
        ),
    ] = ()

    protocol: Annotated[
        ProtocolName,
        option(
            "Protocol",
            "Protocol",
            "held-out seals some rows and scores them once. nested scores every row in turn, "
            "for small data. paper fits and chooses the gate in-sample, as published.",
        ),
    ] = "held-out"
    split: Annotated[
        Literal["auto", "stratified", "group", "time"],
        option(
            "Protocol",
            "Split",
            "Seals rows at random within each class, whole groups, or the latest rows. With "
            "auto, it follows the group column, the time column or voting, if one is given.",
        ),
    ] = "auto"
    group_column: Annotated[
        Text | None,
        option("Protocol", "Group column", "Rows that share its value are never separated."),
    ] = None
    time_column: Annotated[
        Text | None,
        option(
            "Protocol",
            "Time column",
            "Orders the rows. Left empty, the file's own order is taken as the order in time.",
        ),
    ] = None
    held_out_share: Annotated[
        float,
        Field(ge=0.01, le=0.9),
        option("Protocol", "Share held out", "The share of the rows that is sealed."),
    ] = 0.2
    folds: Annotated[
        int,
        Field(ge=2, le=20),
        option("Protocol", "Folds", "Folds of the cross-validation that makes every choice."),
    ] = 5
    withhold: Annotated[
        Texts,
        option(
            "Protocol",
            "Withheld classes",
            "Kept out of all training, to see whether the gate rejects a class it has never met.",
        ),
    ] = ()
    weight_column: Annotated[
        Text | None,
        option("Protocol", "Weight column", "How many cases each row stands for."),
    ] = None
    seed: Annotated[
        int,
        Field(ge=0, lt=2**31),
        option("Protocol", "Seed", "The same seed gives the same split and the same model."),
    ] = 0

    vote_window: Annotated[
        Annotated[int, Field(ge=1, le=10_000)] | None,
        option(
            "Voting",
            "Samples that vote",
            "Answers with the most points over this many latest samples. Left empty, no voting.",
        ),
    ] = None
    vote_top: Annotated[
        int,
        Field(ge=1, le=100),
        option(
            "Voting",
            "Classes that get points",
            "A sample gives N, N−1, …, 1 points to its top N classes, or N to UNKNOWN if rejected.",
        ),
    ] = 3
    stream_column: Annotated[
        Text | None,
        option(
            "Voting",
            "Stream column",
            "Only samples of the same stream vote together. Left empty, each group is a stream, "
            "or else all rows are one.",
        ),
    ] = None

    @field_validator("second_level")
    @classmethod
    def _four_utilities(cls, text: str | None) -> str | None:
        if text is not None and Utilities.parse(text).refined:
            raise ValueError("the second level takes the four generic utilities only")
        return text

    @field_validator("bins")
    @classmethod
    def _ascending(cls, bins: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(bins)))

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
            "A given prior needs a share for each class": (
                self.prior == "given" and not self.class_priors
            ),
            "Shares of classes need the given prior": (
                self.class_priors and self.prior not in ("auto", "given")
            ),
            "The paper's protocol has the bayes gate and the two thresholds only": (
                paper and self.gate in ("logistic", "boosted")
            ),
            "The paper's protocol takes the held-out share twice, so it can be 0.4 at most": (
                paper and self.held_out_share > 0.4
            ),
            "The paper's protocol has no second level": paper and self.second_level,
        }
        if found := [fault for fault, holds in faults.items() if holds]:
            raise ValueError(". ".join(found))
        return self

    @property
    def split_kind(self) -> Literal["stratified", "group", "time"]:
        """The kind of split, with auto decided."""
        if self.split != "auto":
            return self.split
        if self.group_column:
            return "group"
        return "time" if self.time_column or self.vote_window else "stratified"

    def unused_options(self, chosen_gate: str | None = None) -> set[str]:
        """The options that have no effect on the model, given the others and its kind of gate."""
        gate = chosen_gate or self.gate
        unused = {
            ("gate_search", "gate_bins"): gate not in ("auto", "bayes"),
            ("use_inputs",): gate not in ("auto", "logistic", "boosted", "average"),
            ("search", "keep_best", "bins", "binning", "smoothing", "prior"): (
                self.classifier not in ("auto", "naive-bayes")
            ),
            ("held_out_share",): self.protocol == "nested",
            ("vote_top",): not self.vote_window,
        }
        return {name for names, holds in unused.items() if holds for name in names}

    @property
    def structural_columns(self) -> set[str]:
        """The columns that group, order or weight the rows, and so are never features."""
        named = (self.group_column, self.time_column, self.weight_column, self.stream_column)
        return {name for name in named if name}
