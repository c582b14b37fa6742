"""All that a run's page shows for one profile. An undefined figure is None."""

from collections.abc import Callable
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, JsonValue

from demur.experiment.spec import ProtocolName
from demur.method.gaps import Group, group_name
from demur.method.intervals import Interval, Verdict
from demur.method.limits.promises import Promised
from demur.wording import with_bounds


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Estimate(Part):
    """A figure with its 95% interval, which is undefined if a single group was scored."""

    value: float
    low: float | None
    high: float | None

    @classmethod
    def of(cls, interval: Interval) -> "Estimate":
        return Estimate(**interval._asdict())

    @property
    def direction(self) -> Verdict:
        """The verdict on a gain or a difference: whether its whole interval is above or below 0."""
        return Interval(self.value, self.low, self.high).verdict

    def in_words(self, shown: Callable[[float], str] = "{:.3f}".format, unit: str = "") -> str:
        return with_bounds(self.value, self.low, self.high, shown, unit)


class Counts(Part):
    """Rows by outcome. They are plain numbers of rows, even where rows have weights."""

    tp: int
    fn: int
    fp: int
    tn: int


class HeldOut(Part):
    """A figure on the held-out rows, with its 95% interval."""

    held_out: float
    low: float | None
    high: float | None

    @classmethod
    def of(cls, interval: Interval, **more: float) -> Self:
        return cls(held_out=interval.value, low=interval.low, high=interval.high, **more)

    @property
    def estimate(self) -> Estimate:
        return Estimate(value=self.held_out, low=self.low, high=self.high)


class NetGain(HeldOut):
    """The held-out gain, and the selection score, which chose the gate and so is optimistic."""

    selection: float


class Alternatives(Part):
    """What simpler decisions deliver on the same rows, and the model's paired lead over them."""

    constant_class: str
    """The best single answer on the training rows."""
    constant: float
    reject_all: float
    accept_all: float
    """The classifier with no gate."""
    over_constant: Estimate
    over_reject_all: Estimate


class Baselines(Part):
    """Net gains on the same rows. The threshold was tuned on the rows that trained the gate."""

    reject_all: float
    threshold: float
    ceiling: float


class Accuracies(Part):
    """The accuracy of the classifier, of the gate's decisions, and of the accepted answers."""

    object_level: float
    metalevel: float
    net: float | None


class ExpectedUtility(Part):
    with_gate: float
    without_gate: float


class Confusion(Part):
    """Rows are actual classes, and columns predicted ones. Rejections have a list of their own."""

    classes: list[str]
    accepted: list[list[int]]
    rejected: list[int]
    without_gate: list[list[int]]


class Figures(Part):
    """What one model did on one set of rows."""

    cases: int
    counts: Counts
    rejection_rate: float
    accuracies: Accuracies
    expected_utility: ExpectedUtility
    confusion: Confusion


class InSample(Figures):
    """The paper's figures, from the rows that fitted and chose the gate. Not performance."""

    net_gain: float
    baselines: Baselines


class Curve(Part):
    """Cases rejected in order of a score. The areas use every point, and the lists a thinned set.

    Coverage is 1 − `rejection_rate`; `risk` is the share of errors among the accepted cases.
    """

    rejection_rate: list[float]
    risk: list[float | None]
    gain: list[float]
    aurc: float
    augrc: float


class TradeOffPoint(Part):
    """The accepted error and the delivered utility, if this share of the cases were rejected."""

    rejected: float
    error: float
    delivered: float


class TriedGate(Part):
    """A kind of gate that was tried. `difference` is its gain minus the chosen kind's, paired."""

    kind: str
    chosen: bool
    selection: float
    held_out: Estimate
    difference: Estimate
    counts: Counts
    rejection_rate: float
    curve: Curve


class ClassRejection(Part):
    """The scored rows of one actual class. A novel class is one that the classifier lacks."""

    name: str
    novel: bool
    cases: int
    wrong: int
    rejected: int
    rejection_rate: float | None


class Novelty(Part):
    classes: list[str]
    cases: int
    rejected: int
    rejected_share: float
    known_rejected_share: float | None


class SecondLevelEffect(Part):
    """The report's other figures include the second level; these show what it changed.

    `counts` and `own_net_gain` judge the gate's decisions, under the second level's own utilities.
    """

    overruled_right: int
    overruled_wrong: int
    counts: Counts
    own_net_gain: float
    net_gain_without: float
    difference: Estimate


class VotingEffect(Part):
    """What voting changed. The two utilities and their `difference` are expected utility."""

    top: int
    window: int
    streams: int
    changed: int
    counts: Counts
    utility_with: float
    utility_without: float
    difference: Estimate
    counts_without: Counts
    net_gain_without: float
    delivered_without: float


class Description(Part):
    """The kind of a classifier or gate, and what was chosen for it, such as features and bins."""

    kind: str
    details: dict[str, JsonValue]


class GroupFigures(Part):
    """The scored rows that have one value in a column. `value` is None for those that have none."""

    column: str
    value: str | None
    cases: int
    small: bool
    rejection_rate: HeldOut | None
    accepted_error: HeldOut | None
    delivered: HeldOut | None
    cost: HeldOut | None = None
    """The cost per case, under a profile in money."""

    @property
    def group(self) -> Group:
        figures = self.rejection_rate, self.accepted_error, self.delivered
        found = (Interval(f.held_out, f.low, f.high) if f else None for f in figures)
        return Group(self.column, group_name(self.value), self.cases, *found)


class LimitFigures(Part):
    """The limits of a run, and what its model attains. With no limits, they are met."""

    met: bool = True
    """False if they conflict, if rows are too few, or if the held-out rows clearly break one."""
    max_rejected: float | None = None
    max_error: float | None = None
    confidence: float | None = None
    by_group: bool = False
    rows: int = 0
    """How many training rows set the cut."""
    error_promised: bool = False
    """Whether the model promises `max_error` for the answers that it accepts."""
    rejected_for_error: float | None = None
    """The share that would have to be reviewed to promise `max_error`, if the limits conflict."""
    error_bound: float | None = None
    """The error that can be promised within `max_rejected`, if `max_error` cannot."""
    least_error_bound: float | None = None
    """What a dearer model could promise within `max_rejected`, if that is much less."""
    rows_needed: int | None = None
    summary: str = ""

    @property
    def promised(self) -> Promised:
        max_error = self.max_error if self.error_promised else None
        return Promised(self.max_rejected, max_error, self.by_group, self.rows)

    @property
    def promised_at_least(self) -> Promised:
        """With the best promise about errors that it could make, if that is not its limit."""
        lesser = self.promised._replace(max_error=self.error_bound, lesser=True)
        return self.promised if self.error_promised else lesser


class NoReview(Part):
    """The best answers with nothing rejected, from which the worth of reviewing is measured."""

    delivered: float
    saved: Estimate
    """The model's lead over them."""
    over_own: Estimate | None
    """Their lead over the model's answers, if those are the team's own or the limits moved them."""


class Selection(Part):
    """What the training rows say of a model. Sweeps choose by it, so it is not performance."""

    delivered: float
    """Its delivered utility out of fold."""
    meets_limits: bool


class Performance(Figures):
    """What a model is worth on its held-out rows as it would be deployed, with any votes.

    All of it follows from the stored model and the stored data, with nothing fitted again.
    """

    delivered: HeldOut
    """Delivered utility: what the whole decision is worth per case. It compares models."""
    net_gain: NetGain
    """What the gate adds to its own classifier."""
    verdict: Verdict
    """Whether the gate helps, by the interval of the net gain."""
    accepted_error: HeldOut | None
    alternatives: Alternatives
    beats_constant: bool
    """Whether the classifier is clearly better than a constant answer."""
    by_class: list[ClassRejection]
    second_level: SecondLevelEffect | None
    """None unless one was fitted."""
    voting: VotingEffect | None
    limits: LimitFigures = LimitFigures()
    groups: list[GroupFigures] = []
    group_gaps: list[str] = []
    """The gaps between groups that are more than chance, in sentences."""
    summary: str


class Report(Performance):
    """The figures of the held-out rows (under the nested protocol, of all the outer folds).

    That holds under the paper's protocol too: only `in_sample`, which is None under the other
    protocols, `selection` and `net_gain.selection` come from rows that the gate has seen. The
    fields that are added here describe the gate before any voting.
    """

    protocol: ProtocolName
    training_cases: int
    weighted: bool
    baselines: Baselines
    interval_method: Literal["dirichlet", "groups", "blocks"]
    share_of_ceiling: float | None
    over_threshold: Estimate
    over_reject_all: Estimate
    no_review: NoReview | None = None
    in_sample: InSample | None
    selection: Selection | None = None
    """None in a run that is older than this figure."""
    classifier: Description
    gate: Description
    candidates: list[TriedGate]
    curve: Curve
    confidence_curve: Curve
    trade_off: list[TradeOffPoint] = []
    novelty: Novelty | None
    number_format: dict[str, JsonValue]
    warnings: list[str]
    notes: list[str]
