"""A report cut down to one page, in words for someone who decides whether to use the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest

from demur.experiment.assurance import CONTRADICTED
from demur.experiment.report import Estimate, GroupFigures, Report
from demur.experiment.spec import ExperimentSpec
from demur.method.gaps import gaps_by_column
from demur.method.money import CostScale
from demur.wording import counted, percent, quoted, with_bounds

_MOST_GROUPS = 6
_MOST_GAPS = 3
_ROOM_FOR_CAVEATS = 700
# The decision and the verdict say these in plainer words.
_SAID_ALREADY = ("The gate rejected ", "Rejecting everything ")


@dataclass(frozen=True)
class Brief:
    decision: str
    verdict: str
    promises: str
    groups: list[GroupFigures]
    """If there are too many, the large ones with the most errors among their accepted answers."""
    gaps: str
    caveats: list[str]


def brief(report: Report, scale: CostScale | None, spec: ExperimentSpec) -> Brief:
    shown = sorted(report.groups, key=_by_concern)[:_MOST_GROUPS]
    warnings = [each for each in report.warnings if not each.startswith(_SAID_ALREADY)]
    return Brief(
        decision=" ".join(_decision(report, spec)),
        verdict=_verdict(report, in_money=scale is not None),
        promises=" ".join(_promises(report)),
        groups=[group for group in report.groups if group in shown],
        gaps=_gaps(report, scale),
        caveats=_as_many_as_fit([*_conditions(report, spec), *warnings]),
    )


def _decision(report: Report, spec: ExperimentSpec) -> Iterator[str]:
    who = "Your model" if spec.classifier == "probabilities" else "The model"
    share, error = report.rejection_rate, report.accepted_error
    if error is None:
        yield f"{who} answers no case by itself: every one goes to a person."
    elif share:
        yield f"{who} answers {1 - share:.1%} of cases itself, and sends {share:.1%} to a person."
    else:
        yield f"{who} answers every case by itself, and sends none to a person."
    if report.voting:
        yield f"Each answer is a vote among the latest {report.voting.window:,} cases."
    if error:
        yield f"Of its answers, {with_bounds(error.held_out, error.low, error.high)} are wrong."
    if without := _left_out(report):
        yield f"With {without}, {1 - report.accuracies.object_level:.1%} of answers would be wrong."
    if not report.limits.met:
        yield "It does not meet the limits that were set."


def _verdict(report: Report, *, in_money: bool) -> str:
    others = report.alternatives
    leads: dict[str, Estimate] = {
        "always giving the same answer": others.over_constant,
        "reviewing every case": others.over_reject_all,
    }
    if report.no_review and (without := _left_out(report)):
        leads[f"answering every case with {without}"] = report.no_review.saved
    better, worse = ("cheaper", "dearer") if in_money else ("better", "worse")
    phrases = {
        "helps": f"It is clearly {better} than",
        "hurts": f"It is clearly {worse} than",
        "unclear": f"The test does not show that it is {better} than",
    }
    found = {
        phrase: [name for name, lead in leads.items() if lead.direction == direction]
        for direction, phrase in phrases.items()
    }
    return " ".join(f"{phrase} {', or '.join(names)}." for phrase, names in found.items() if names)


def _left_out(report: Report) -> str | None:
    """What the classifier alone goes without, if the model adds anything to it."""
    if report.voting:
        return "no review and no vote"
    return "no review" if report.rejection_rate else None


def _promises(report: Report) -> Iterator[str]:
    limits = report.limits
    each, contradicted = " in each group" if limits.by_group else "", CONTRADICTED in limits.summary
    if limits.max_rejected is not None:
        yield f"It is set to send at most {percent(limits.max_rejected)} of cases to review{each}."
        if report.rejection_rate > limits.max_rejected and not contradicted:
            yield f"The test's {report.rejection_rate:.1%} is within chance of that."
    if limits.max_error is not None and limits.confidence is not None:
        errors = f"at most {percent(limits.max_error)} of its answers are wrong"
        if limits.error_promised:
            yield f"It promises with {percent(limits.confidence)} confidence that {errors}{each}."
            if not (limits.met or contradicted):
                why = "Where" if limits.by_group else "Since"
                yield f"{why} the data could not support that, it sends every case to review."
        else:
            yield f"It cannot promise that {errors}{' in every group' if limits.by_group else ''}."
        if limits.rejected_for_error is not None:
            yield f"That would take reviewing about {limits.rejected_for_error:.0%} of cases."
        if limits.rows_needed is not None:
            yield f"That would take about {limits.rows_needed:,} past cases to learn from."
        if limits.error_bound is not None and not limits.by_group:
            yield f"As it is, it can promise at most {limits.error_bound:.1%}."
    if contradicted:
        yield "The test clearly breaks a limit, so do not rely on it. The run's page says how."


def _by_concern(group: GroupFigures) -> tuple[bool, float, int]:
    error = group.accepted_error.held_out if group.accepted_error else 0.0
    return group.small, -error, -group.cases


def _gaps(report: Report, scale: CostScale | None) -> str:
    """The columns take turns, so that one column's gaps do not crowd out another's."""
    by_column = [found for found, _ in gaps_by_column([g.group for g in report.groups], scale)]
    if not (clear := list(filter(None, chain(*zip_longest(*by_column))))):
        return "The test shows no gap between groups that is more than chance."
    more = len(clear[_MOST_GAPS:])
    rest = [f"The run's page has {counted(more, 'further clear gap')}."] if more else []
    return " ".join([*clear[:_MOST_GAPS], *rest])


def _conditions(report: Report, spec: ExperimentSpec) -> Iterator[str]:
    if novel := report.novelty:
        yield (
            f"Of the test's cases, {novel.cases:,} are of a class that the model "
            f"{'was kept from learning' if spec.withhold else 'never learned'}, such as "
            f"{quoted(novel.classes[0])}. It sent {novel.rejected_share:.0%} of them to review, "
            "and answered the rest wrongly."
        )
    if spec.weight_column:
        yield f"Each case counts as much as its {quoted(spec.weight_column)} says."


def _as_many_as_fit(sentences: list[str]) -> list[str]:
    kept: list[str] = []
    for sentence in sentences:
        if sum(map(len, [*kept, sentence])) <= _ROOM_FOR_CAVEATS:
            kept.append(sentence)
    more = len(sentences) - len(kept)
    return [*kept, f"The run's page has {counted(more, 'further warning')}."] if more else kept
