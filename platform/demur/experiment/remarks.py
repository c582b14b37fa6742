"""The warnings and notes of a run's report."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from demur.dataset import OUTPUT_KINDS, Dataset
from demur.experiment.columns import feature_names, row_codes
from demur.experiment.fitting import FEWEST_REJECTIONS
from demur.experiment.performance import NO_BETTER_THAN_CONSTANT
from demur.experiment.report import Report
from demur.experiment.resolve import resolve
from demur.experiment.spec import ExperimentSpec
from demur.experiment.splitting import outer_folds
from demur.method.intervals import NESTED_WIDENING
from demur.method.model import Model
from demur.method.money import scale_of
from demur.method.splits import Role, Split
from demur.wording import amount, listed, quoted

FEW_CASES = 100
_FEW_GROUPS = 10
_MANY_COPIES = 0.05
_NOISE = 1e-12


def warnings(
    report: Report, dataset: Dataset, split: Split, spec: ExperimentSpec, model: Model
) -> list[str]:
    return [
        *_about_the_answers(report, model),
        *_about_the_outcome(report),
        *_about_the_evidence(report, dataset, split, spec),
        *_about_the_copies(dataset, split, spec),
        *_about_the_classes(report, dataset, split, spec, model),
        *model.utilities.warnings(),
    ]


def notes(
    report: Report, dataset: Dataset, split: Split, spec: ExperimentSpec, model: Model
) -> list[str]:
    """Notes on how the result was obtained."""
    found = [_protocol(report, spec), *_about_the_blend(report), *_about_the_search(report, model)]
    found += _about_the_outputs(model)
    if spec.split == "time":
        order = f"the column {spec.time_column!r}" if spec.time_column else "the file's own order"
        found.append(
            f"The held-out rows follow the others in time, by {order}. Each fold is one stretch of "
            "time, and the interval resamples blocks of time."
        )
    if spec.split == "group":
        found.append(
            f"Rows that share a value of {spec.group_column!r} were kept together, and the "
            "interval resamples those groups."
        )
    if spec.split == "copies":
        found.append(
            f"Only {dataset.copies.max() + 1:,} of the {len(dataset):,} rows are distinct. Exact "
            "copies were kept together, so the figures hold for cases that the model has not seen. "
            "If new cases repeat old ones as often, choose the stratified split."
        )
    if names := _idle_options(dataset, spec, model):
        found.append(f"These options had no effect on this model: {listed(names)}.")
    if report.weighted:
        found.append(f"Rows are weighted by {spec.weight_column!r} in all but the counts.")
    if structural := sorted(spec.structural_columns.intersection(dataset.features)):
        found.append(f"Left out of the features, to organise the rows: {listed(structural)}.")
    if spec.withhold:
        found.append(f"Withheld from all fitting: {listed(list(spec.withhold))}.")
    if spec.second_level and model.second_level is None:
        found.append(
            f"No second level was fitted: it needs {FEWEST_REJECTIONS} rejected training rows, "
            "from more than one fold."
        )
    warned = [*model.utilities.warnings(), *model.utilities.class_warnings(model.classes)]
    return found + [note for note in model.gate.notes_ if note not in warned]


def _protocol(report: Report, spec: ExperimentSpec) -> str:
    if spec.protocol == "nested":
        return (
            f"Each of the {report.cases:,} rows was scored once, by a model fitted and chosen on "
            f"the other {spec.folds - 1} of {spec.folds} outer folds. The model that is kept was "
            f"made the same way from all {report.training_cases:,} training rows; it has no "
            "held-out rows of its own. The searches, the selection scores and the chosen kind of "
            "gate are that model's, so only the overall gain measures that choice fairly. The "
            f"folds' models share rows, so each interval is widened by {NESTED_WIDENING - 1:.0%}."
        )
    if report.in_sample:
        return (
            f"As in the paper, the same {report.in_sample.cases:,} test rows chose the features, "
            "fitted the gate and chose its metafeatures. Their figures are in-sample, and are not "
            f"performance. The held-out figures are the same model's on {report.cases:,} further "
            "rows."
        )
    return (
        f"Every choice was made by {spec.folds}-fold cross-validation on {report.training_cases:,} "
        f"rows. The {report.cases:,} held-out rows were then scored once."
    )


def _about_the_answers(report: Report, model: Model) -> Iterator[str]:
    lead = report.no_review and report.no_review.over_own
    if not lead or lead.direction != "helps":
        return
    scale = scale_of(model.utilities)
    worse = f"deliver {lead.value:.3f} less"
    if scale:
        worse = f"cost {amount(lead.value * scale.spread, scale.currency)} more"
    if model.gate.answering_:
        yield (
            f"To keep to the limits, the answers {worse} per case than the cheapest, before any "
            "review. The net gain, and the comparison with a constant answer, start from them."
        )
    else:
        yield (
            f"Before any review, your model's own answers {worse} per case than answers chosen "
            "from its scores by these costs. To have those, add --no-own-answers, or untick "
            '"Keep your model\'s own answers" in the form.'
        )


def _about_the_outputs(model: Model) -> Iterator[str]:
    if model.gate.answering_:
        yield model.gate.answering_.describe(model.classes)
    if model.outputs and model.outputs.predicted:
        ranked = ", which are not always its likeliest class" if model.gate.own_answers_ else ""
        yield (
            f"The gate judges and serves the model's own answers in "
            f"{quoted(model.outputs.predicted)}{ranked}."
        )
    if model.outputs and model.outputs.raw:
        yield "The model's score is no probability, so it was calibrated on the training rows."


def _about_the_blend(report: Report) -> Iterator[str]:
    if isinstance(members := report.classifier.details.get("members"), dict):
        shares = ", ".join(f"{name} {share:.0%}" for name, share in members.items())
        yield (
            f"The classifier blends these models, by weights fitted out of fold: {shares}."
            if shares
            else "No model of the blend beat chance out of fold, so it finds all classes as likely."
        )


def _about_the_search(report: Report, model: Model) -> Iterator[str]:
    scored = report.classifier.details.get("search_rows")
    offered = len(model.gate.cv_scores_)
    if isinstance(scored, int) and scored < offered:
        yield (
            f"To bound its memory, the feature search scored a random sample of {scored:,} of the "
            f"{offered:,} rows. That sample served only to choose the features."
        )


def _about_the_copies(dataset: Dataset, split: Split, spec: ExperimentSpec) -> Iterator[str]:
    """Warn of held-out rows that are copies of training rows, and so not really unseen."""
    names = feature_names(dataset, spec)
    # A few categories make equal rows of different cases, and so do probabilities of 0 and 1.
    if not set(names).intersection(dataset.names("numeric")):
        return
    columns = dataset.frame[[*names, *dataset.names(*OUTPUT_KINDS), dataset.label]]
    keys = pd.util.hash_pandas_object(columns, index=False)
    copies = scored = 0
    for outer_fold in outer_folds(split, spec):
        held_out = keys.iloc[outer_fold.rows(Role.HELD_OUT)]
        copies += held_out.isin(keys[np.isin(outer_fold.roles, (Role.TRAINING, Role.TEST))]).sum()
        scored += len(held_out)
    if copies >= _MANY_COPIES * scored:
        yield (
            f"{copies:,} of the {scored:,} scored rows are exact copies of a training row. Unless "
            "new cases repeat old ones as often, the figures are too good: remove the repeats, or "
            "keep them together with the split by copies."
        )


def _about_the_outcome(report: Report) -> Iterator[str]:
    counts, gain = report.counts, report.net_gain.held_out
    if report.voting:
        counts, gain = report.voting.counts_without, report.voting.net_gain_without
    if not report.beats_constant:
        yield NO_BETTER_THAN_CONSTANT
    if not counts.fp + counts.tn:
        yield "The classifier made no wrong answer on the held-out rows: there was none to catch."
    if not counts.tp + counts.fn:
        yield "The classifier made no right answer on the held-out rows."
    if not counts.fn + counts.tn:
        yield "The gate rejected none of the held-out rows, so it gained nothing."
    if not counts.tp + counts.fp:
        yield "The gate rejected every held-out row, so the accuracy of the accepted is undefined."
    if report.limits.max_rejected is None:  # Otherwise rejecting everything is no choice.
        yield from _about_rejecting_all(report, gain)
    if (report.over_threshold.high or 0) < 0:
        yield "A tuned threshold does clearly better than this gate."


def _about_rejecting_all(report: Report, gain: float) -> Iterator[str]:
    if (reject_all := report.baselines.reject_all) >= gain - _NOISE:
        yield "Rejecting everything does as well as this gate or better, under these utilities."
    elif reject_all > 0 and (report.over_reject_all.low or 0) <= 0:
        yield "Rejecting everything may do as well as this gate: the difference is within chance."


def _about_the_evidence(
    report: Report, dataset: Dataset, split: Split, spec: ExperimentSpec
) -> Iterator[str]:
    if report.in_sample:
        yield (
            f"The paper's protocol gives an in-sample gain of {report.in_sample.net_gain:z.3f}; on "
            f"held-out rows the same gate gains {report.net_gain.held_out:z.3f}."
        )
    if report.cases < FEW_CASES:
        way_out = spec.protocol == "held-out" and spec.split != "time"
        yield f"Only {report.cases} rows were scored, so the figures are rough." + (
            " The nested protocol scores every row." if way_out else ""
        )
    if spec.split == "group":
        groups = row_codes(dataset, spec.group_column)
        scored = len(
            set(groups if spec.protocol == "nested" else groups[split.rows(Role.HELD_OUT)])
        )
        if scored == 1:
            yield "Only one group was scored, which gives no interval. Hold out more."
        elif scored < _FEW_GROUPS:
            yield f"Only {scored} groups were scored, so the interval is rough."
    elif report.net_gain.low is None:
        yield "Nearly all the scored rows share one time, which gives no interval. Hold out more."


def _about_the_classes(
    report: Report, dataset: Dataset, split: Split, spec: ExperimentSpec, model: Model
) -> Iterator[str]:
    labels, known = set(dataset.labels.unique()), set(model.classes)
    if novel := sorted(labels - known - set(spec.withhold)):
        lack = "a probability column" if model.classifier is None else "training rows"
        yield f"Without {lack}, and so novel classes that are always wrong: {listed(novel)}."
    if model.classifier is not None:
        rows = dataset.labels.iloc[split.rows(Role.TRAINING)].value_counts()
        if rare := sorted(map(str, rows.index[rows < spec.folds])):
            yield (
                f"These classes have fewer training rows than the {spec.folds} folds, and so are "
                "poorly learned: "
                f"{listed(rare)}."
            )
    if upstream := sorted(known.intersection(spec.withhold)):
        yield (
            "Withheld from the gate only, and not novel, since the dataset's own model predicts "
            f"them: {listed(upstream)}."
        )
    elif spec.withhold and report.novelty is None:
        yield "No row of a withheld class was scored, so novelty was not measured."
    yield from model.utilities.class_warnings(model.classes)
    if strangers := model.utilities.unknown_classes(labels | known):
        yield f"The profile refines classes that this dataset lacks: {listed(strangers)}."


def _idle_options(dataset: Dataset, spec: ExperimentSpec, model: Model) -> list[str]:
    """The unused options that someone set, as opposed to those that resolving filled in."""
    unused, defaults = sorted(spec.unused_options(model.gate.kind_)), dict(ExperimentSpec())
    plain = resolve(dataset, spec.model_copy(update={name: defaults[name] for name in unused}))
    return [name for name in unused if getattr(spec, name) != getattr(plain, name)]
