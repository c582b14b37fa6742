"""The gates: from evidence to an answer and a score."""

import numpy as np

from demur.method import answering
from demur.method.answering import AnswerCut, BestWorth
from demur.method.decision import Shifted
from demur.method.exporting.evidence import Cases
from demur.method.exporting.graph import Value, joined
from demur.method.exporting.twins import applied, exports
from demur.method.fixed_point import SCALE
from demur.method.gates import columns
from demur.method.gates.bayes import BayesRule
from demur.method.gates.columns import Columns
from demur.method.gates.expected_gain import GainThreshold
from demur.method.gates.kernel_ridge import KernelRidge
from demur.method.gates.learned import LearnedRule
from demur.method.gates.threshold import AcceptAll, ClassThresholds, RelativeDoubt, Threshold
from demur.method.groups import Combinations, CutByGroup
from demur.method.limits.limiting import NothingPromised


@exports(AnswerCut)
def _answer_cut(rule: AnswerCut, proba: Value) -> Value:
    return proba.columns(1).op("GreaterOrEqual", float(rule.cut)).cast(np.int64)


@exports(BestWorth)
def _best_worth(rule: BestWorth, proba: Value) -> Value:
    chances = proba.op("Max", answering.FLOOR).op("Pow", float(rule.power))
    return chances.op("MatMul", rule.worth.T).first_largest()


@exports(AcceptAll)
def _accept_all(rule: AcceptAll, cases: Cases) -> Value:
    return -cases.confidence


@exports(Threshold)
def _threshold(rule: Threshold, cases: Cases) -> Value:
    return -cases.confidence.op("Sub", float(rule.cut))


@exports(ClassThresholds)
def _class_thresholds(rule: ClassThresholds, cases: Cases) -> Value:
    return cases.answers.look_up(rule.cuts).op("Sub", cases.confidence)


@exports(RelativeDoubt)
def _relative_doubt(rule: RelativeDoubt, cases: Cases) -> Value:
    return applied(rule.rule, cases).op("Div", cases.answers.look_up(rule.doubts))


@exports(Shifted, NothingPromised)
def _shifted(rule: Shifted, cases: Cases) -> Value:
    return applied(rule.rule, cases).op("Sub", float(rule.cut))


@exports(CutByGroup)
def _cut_by_group(rule: CutByGroup, cases: Cases) -> Value:
    assert cases.groups
    sizes = np.array(Combinations(rule.columns).sizes, np.float64)
    strides = np.append(sizes[:0:-1].cumprod()[::-1], 1)
    numbers = (cases.groups.is_missing().choose(sizes - 1, cases.groups) * strides).total()
    return applied(rule.rule, cases).op("Sub", numbers.cast(np.int64).look_up(rule.cuts))


@exports(GainThreshold)
def _gain_threshold(rule: GainThreshold, cases: Cases) -> Value:
    terms = cases.probabilities * cases.answers.row_of(rule.gains - rule.otherwise[:, None])
    return joined(cases.answers.look_up(rule.otherwise), terms).total().op("Sub", float(rule.cut))


@exports(BayesRule)
def _bayes(rule: BayesRule, cases: Cases) -> Value:
    terms = [cases.answers.look_up(-rule.cuts / SCALE - rule.offset)]
    if rule.metafeatures:
        cells = applied(rule.bins, cases.metafeatures(*rule.metafeatures))
        signs = cases.answers.look_up(rule.signs.astype(np.float64))
        terms.append(cells.look_up(rule.terms / SCALE) * signs)
    return joined(*terms).total().op("Sub", float(rule.tie_break) * cases.confidence)


@exports(LearnedRule)
def _learned(rule: LearnedRule, cases: Cases) -> Value:
    table, margins = applied(rule.evidence, cases), []
    if rule.logistic:
        margins.append(applied(rule.logistic, applied(rule.standardiser, table)))
    if rule.boosted:
        margins.append(applied(rule.boosted, table))
    return joined(*margins).total().op("Div", float(len(margins)))


@exports(Columns)
def _columns(layout: Columns, cases: Cases) -> Value:
    assert layout.opinion
    floor, top, own = float(layout.floor), cases.ranked(0), cases.confidence

    def gap(lower: Value) -> Value:
        return top.op("Max", floor).op("Div", lower.maximum(floor)).log().log1p()

    gaps = [
        gap(cases.ranked(rank)) if rank < cases.classes else own.filled(0.0)
        for rank in range(1, columns.GAPS + 1)
    ]
    gaps[0] = (own < top).choose(-gap(own), gaps[0])
    slot = cases.answers.look_up(layout.slots)
    by_slot = cases.probabilities @ np.eye(len(layout.gains))[layout.slots]
    table = joined(
        cases.metafeatures(*columns.METAFEATURES, undefined=0.0),
        *gaps,
        slot.cast(np.float64),
        (-by_slot.maximum(floor).log() / columns.SQUASH).log1p(),
        by_slot,
        *([cases.inputs.columns(*layout.sources)] if cases.inputs and len(layout.sources) else []),
    )
    estimates = applied(layout.opinion, table)
    similar, weights = estimates.at(slot), estimates.maximum(0.0) * estimates.maximum(0.0)
    rival = (
        slot.equals(np.arange(len(layout.gains))).choose(-1.0, estimates).largest().maximum(-1.0)
    )
    gain = (weights * slot.row_of(layout.gains)).total() / (weights.total() + 1e-9)
    return joined(table, similar, rival, similar - rival, gain)


@exports(KernelRidge)
def _kernel_ridge(ridge: KernelRidge, table: Value) -> Value:
    points = applied(ridge.standardiser, table) * ridge.stretch
    lengths = (points * points).total() + np.square(ridge.landmarks).sum(axis=0)
    distant = 1.0 + lengths - points @ (2 * ridge.landmarks)
    return applied(ridge.regression, 1.0 / (distant * distant))
