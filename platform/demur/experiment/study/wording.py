"""What a study says in words: its answer, what it assumed, and when to doubt it."""

from demur.estimation.plausibility import Surprise
from demur.estimation.presets import COVARIANCE_CASES, PRESETS
from demur.estimation.rules import Histogram
from demur.estimation.values import ESTIMATORS, EstimatorName
from demur.experiment.study.cases import StudySample
from demur.experiment.study.report import EstimatorResult, Figure, PriorResult

_CLASSIFIERS = {
    "lda": "linear discriminant",
    "qda": "quadratic discriminant",
    "3nn": "three-nearest-neighbour classifier",
    "naive-bayes": "naive Bayes classifier",
    "histogram": "histogram classifier",
    "gate": "gate",
}

_CAVEAT = (
    "Every RMS holds only if these beliefs do. On data that differ from them, an estimate can be "
    "further off than its RMS says, and a calibrated one can be worse than the raw."
)


OFF_THE_TABLE = (
    "the raw estimate lies beyond those of nearly all its samples, so the calibrated figure is "
    "only that of the table's nearest end"
)


def summary(cases: StudySample, prior: PriorResult) -> str:
    figure = prior.bayesian
    subject = f"the {_CLASSIFIERS[cases.spec.rule]} fitted on these {cases.sample.n:,} rows"
    if cases.quantity == "net gain" and figure.estimate == figure.rms == 0:
        return f"{subject[0].upper()}{subject[1:]} changes nothing, so its net gain is exactly 0."
    if cases.quantity == "error":
        claim = f"is wrong on about {figure.estimate:.1%} of new cases"
        doubt = f"{100 * figure.rms:.1f} points"
        commoner, error = _best_guess(cases)
        against = f"Always answering {commoner} is wrong on about {error:.1%}."
    else:
        claim = f"has a net gain of about {figure.estimate:.3f} for each new case"
        doubt, against = f"{figure.rms:.3f}", "Accepting every answer gains 0."
    return (
        f"Under the {prior.title.lower()} prior, {subject} {claim}, give or take {doubt} (RMS). "
        f"{against}"
    )


def _best_guess(cases: StudySample) -> tuple[str, float]:
    """The commoner class in real use, and the expected error of always answering it."""
    shares = cases.shares.values / cases.shares.values.sum()
    return f'"{cases.classes[int(shares.argmax())]}"', float(shares.min())


def estimator_title(cases: StudySample, name: EstimatorName) -> str:
    if name != "resubstitution":
        return ESTIMATORS[name]
    return "In-sample gain" if cases.quantity == "net gain" else "Resubstitution (in-sample)"


def assumptions(cases: StudySample) -> list[str]:
    rule = cases.rule
    model = _binned(cases, rule.bins) if isinstance(rule, Histogram) else _gaussian(cases)
    return [*model, _sampling(cases), _CAVEAT]


def _binned(cases: StudySample, bins: int) -> list[str]:
    weight = PRESETS[cases.spec.prior].alpha
    sentences = [
        f"Each case falls in one of {bins:,} bins. Numbers were cut once, at their "
        "quantiles over all rows, without looking at the labels; the bins then count as fixed.",
        f"The prior counts as {weight:g} imagined case{'' if weight == 1 else 's'} of each class "
        "in each bin (a Dirichlet prior). It takes no account of the order of the bins.",
    ]
    if cases.quantity == "net gain":
        sentences.append(
            "The model that gave the probabilities must not have been fitted on these rows. "
            "The study cannot check that."
        )
    return sentences


def _gaussian(cases: StudySample) -> list[str]:
    decorrelated = " and made uncorrelated" if cases.scaling == "whitened" else ""
    distance = PRESETS[cases.spec.prior].distance
    return [
        f"The prior speaks of features scaled to mean 0 and variance 1{decorrelated}, over all "
        "rows and without looking at the labels. Your units do not matter, and the scaling does "
        "not change the classifier's answers.",
        f"Each class is bell-shaped (Gaussian). Their centres are typically {distance:g} standard "
        f"deviation{'' if distance == 1 else 's'} apart, in a direction that is not known.",
        "Within each class, the scaled features are expected to be uncorrelated and equally "
        f"spread; that belief counts as {COVARIANCE_CASES} imagined cases.",
    ]


def _sampling(cases: StudySample) -> str:
    if cases.spec.prevalence is None:
        return (
            "The rows are independent, and a random sample of real use, so their class sizes show "
            "how common each class is (with a uniform prior)."
        )
    return (
        f"The rows are independent, and {cases.classes[1]} makes up "
        f"{100 * cases.spec.prevalence:g}% of real use. The calibrated and Bayesian estimates are "
        "for that share; the raw ones weigh the classes as the rows do."
    )


def surprise(found: Surprise) -> str:
    return f"{found.trait} than in {1 - max(found.share, 0.001):.1%} of its samples"


def track_record(cases: StudySample) -> str:
    """What the benchmarks on real tables found, which a reader needs beside the answer."""
    if cases.quantity == "net gain":
        return (
            "On the real tables tried, only the sceptical prior removed the optimism of the "
            "in-sample gain, so read its answer too."
        )
    return (
        "A preset is a general guess. With LDA on the real tables tried, none beat raw "
        "cross-validation and the stated RMS was too small, so read the raw figures too."
    )


def warnings(
    cases: StudySample,
    chosen: PriorResult,
    presets: list[PriorResult],
    results: list[EstimatorResult],
) -> list[str]:
    found = (
        _implausible(chosen, presets, results),
        _sensitive(chosen, presets),
        _not_shown(cases, chosen.bayesian),
        _too_many_bins(cases),
        _copies(cases),
    )
    return [warning for warning in found if warning]


def _implausible(
    chosen: PriorResult, presets: list[PriorResult], results: list[EstimatorResult]
) -> str | None:
    if not chosen.surprises:
        return None
    if fitting := " and ".join(p.title.lower() for p in presets if not p.surprises):
        advice = f"They are plausible under: {fitting}."
    else:
        raw = next(row.raw for row in results if row.estimator == "cross-validation")
        advice = (
            f"No preset fits them, so report raw cross-validation, which needs none: "
            f"{raw.estimate:.3f}."
        )
    return (
        f"These rows are implausible under the {chosen.title.lower()} prior: "
        f"{'; '.join(chosen.surprises)}. The calibrated and Bayesian estimates may be further "
        f"off than their RMS says. {advice}"
    )


def _sensitive(chosen: PriorResult, presets: list[PriorResult]) -> str | None:
    answers = [p.bayesian.estimate for p in presets]
    if max(answers) - min(answers) <= chosen.bayesian.rms:
        return None
    return (
        f"The choice of prior matters: the Bayesian estimate runs from {min(answers):.3f} to "
        f"{max(answers):.3f} over the presets, which is more than its RMS."
    )


def _not_shown(cases: StudySample, figure: Figure) -> str | None:
    """Whether the answer is less than two RMS better than having no classifier, or no gate."""
    if cases.quantity == "net gain":
        lead, rival = figure.estimate, "accepting every answer"
    else:
        commoner, error = _best_guess(cases)
        lead, rival = error - figure.estimate, f"always answering {commoner}"
    if round(lead - 2 * figure.rms, 9) > 0 or figure.estimate == figure.rms == 0:
        return None
    return (
        f"These rows do not show that the {_CLASSIFIERS[cases.spec.rule]} beats {rival}: "
        "it is not ahead by twice its RMS."
    )


def _too_many_bins(cases: StudySample) -> str | None:
    if not isinstance(cases.rule, Histogram) or 2 * cases.rule.bins <= cases.sample.n:
        return None
    return (
        f"With {cases.rule.bins:,} bins for {cases.sample.n:,} rows, most bins hold too few rows "
        "to outweigh the prior. Use fewer features or bins."
    )


def _copies(cases: StudySample) -> str | None:
    if not cases.copies:
        return None
    return (
        f"Rows that repeat an earlier row in every feature: {cases.copies:,}. Copies make every "
        "estimate too good and too sure; remove them, unless they are separate cases."
    )
