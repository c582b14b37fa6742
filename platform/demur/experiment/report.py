"""All that a run's page shows for one profile. An undefined figure is None."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue

from demur.specs.experiment import ProtocolName

Verdict = Literal["helps", "hurts", "unclear"]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Estimate(Part):
    """A figure with its 95% interval, which is undefined if a single group was scored."""

    value: float
    low: float | None
    high: float | None


class Counts(Part):
    """Rows by outcome. They are plain numbers of rows, even where rows have weights."""

    tp: int
    fn: int
    fp: int
    tn: int


class NetGain(Part):
    """The gain on the sealed rows, and the score that chose the gate, which is not performance."""

    held_out: float
    low: float | None
    high: float | None
    selection: float


class Baselines(Part):
    """Net gains on the same rows. The threshold was tuned on the rows that trained the gate."""

    reject_all: float
    threshold: float
    ceiling: float


class Accuracies(Part):
    """Of the classifier, of the gate's verdicts, and of the accepted answers."""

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
    """What one gate did on one set of rows."""

    cases: int
    counts: Counts
    rejection_rate: float
    baselines: Baselines
    accuracies: Accuracies
    expected_utility: ExpectedUtility
    confusion: Confusion


class InSample(Figures):
    """The paper's figures, from the rows that fitted and chose the gate. Not performance."""

    net_gain: float


class Curve(Part):
    """Cases rejected in order of a score. The areas use every point, and the lists a thinned set.

    Coverage is 1 − `rejection_rate`; `risk` is the share of errors among the accepted cases.
    """

    rejection_rate: list[float]
    risk: list[float | None]
    gain: list[float]
    aurc: float
    augrc: float


class Candidate(Part):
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

    `counts` and `own_net_gain` judge the gate's verdicts, under the second level's own utilities.
    """

    overruled_right: int
    overruled_wrong: int
    counts: Counts
    own_net_gain: float
    net_gain_without: float
    difference: Estimate


class VotingEffect(Part):
    """Total expected utility with and without voting. The other figures are without it."""

    top: int
    window: int
    streams: int
    changed: int
    counts: Counts
    utility_with: float
    utility_without: float
    difference: Estimate


class Description(Part):
    """The kind of a classifier or gate, and what was chosen for it, such as features and bins."""

    kind: str
    details: dict[str, JsonValue]


class Report(Figures):
    """The figures of the sealed rows (under the nested protocol, of every row in its turn).

    That holds under the paper's protocol too: only `in_sample`, which is None under the other
    protocols, and `net_gain.selection` come from rows that the gate has seen.
    """

    protocol: ProtocolName
    training_cases: int
    weighted: bool
    net_gain: NetGain
    verdict: Verdict
    interval_method: Literal["dirichlet", "groups", "blocks"]
    share_of_ceiling: float | None
    over_threshold: Estimate
    over_reject_all: Estimate
    in_sample: InSample | None
    classifier: Description
    gate: Description
    candidates: list[Candidate]
    curve: Curve
    confidence_curve: Curve
    by_class: list[ClassRejection]
    novelty: Novelty | None
    second_level: SecondLevelEffect | None
    voting: VotingEffect | None
    number_format: dict[str, JsonValue]
    warnings: list[str]
    notes: list[str]
