"""A report cut down to one page, in words for someone who decides whether to use the model."""

from dataclasses import dataclass
from textwrap import shorten

from demur.experiment.in_money import MoneyFigures
from demur.experiment.report import Estimate, GroupFigures, Report
from demur.experiment.spec import ExperimentSpec
from demur.wording import with_bounds

_MOST_GROUPS = 6
_MOST_GAPS = 2
_MOST_WARNINGS = 3
_LONGEST_REMARK = 230
_LONGEST_PROMISE = 420


@dataclass(frozen=True)
class Brief:
    decision: str
    verdict: str
    promises: str
    groups: list[GroupFigures]
    """Those with the most errors among their accepted answers, if there are too many to show."""
    gaps: list[str]
    warnings: list[str]
    warnings_left_out: int


def brief(report: Report, money: MoneyFigures | None, spec: ExperimentSpec) -> Brief:
    worst = sorted(report.groups, key=_by_concern)[:_MOST_GROUPS]
    return Brief(
        decision=_decision(report, spec),
        verdict=_verdict(report, money),
        promises=shorten(report.limits.summary, _LONGEST_PROMISE, placeholder=" …"),
        groups=[group for group in report.groups if group in worst],
        gaps=_first(report.group_gaps, _MOST_GAPS),
        warnings=_first(report.warnings, _MOST_WARNINGS),
        warnings_left_out=len(report.warnings[_MOST_WARNINGS:]),
    )


def _decision(report: Report, spec: ExperimentSpec) -> str:
    who = "Your model" if spec.classifier == "probabilities" else "The model"
    share, error = report.rejection_rate, report.accepted_error
    if error is None:
        return f"{who} answers no case by itself: every one goes to a person."
    said = f"{who} answers {1 - share:.1%} of cases by itself, and sends {share:.1%} to a person."
    if not share:
        said = f"{who} answers every case by itself, and sends none to a person."
    wrong = with_bounds(error.held_out, error.low, error.high)
    said += f" Of the answers that it gives, {wrong} are wrong."
    alone = 1 - report.accuracies.object_level
    return f"{said} With no review, {alone:.1%} would be." if share else said


def _verdict(report: Report, money: MoneyFigures | None) -> str:
    others = report.alternatives
    leads: dict[str, Estimate] = {
        "always giving the same answer": others.over_constant,
        "reviewing every case": others.over_reject_all,
    }
    if report.no_review and report.rejection_rate:
        leads["answering every case with no review"] = report.no_review.saved
    better, worse = ("cheaper", "dearer") if money else ("better", "worse")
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


def _by_concern(group: GroupFigures) -> tuple[bool, float]:
    return group.small, -group.accepted_error.held_out if group.accepted_error else 0.0


def _first(sentences: list[str], most: int) -> list[str]:
    return [shorten(each, _LONGEST_REMARK, placeholder=" …") for each in sentences[:most]]
