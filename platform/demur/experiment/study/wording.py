"""What a study says in words: its answer, what it assumed, and when to doubt it."""

from demur.estimation.plausibility import Surprise
from demur.estimation.presets import COVARIANCE_CASES, PRESETS
from demur.estimation.rules import Histogram
from demur.estimation.values import ESTIMATORS, EstimatorName
from demur.experiment.study.cases import Cases
from demur.experiment.study.report import PriorResult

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


def summary(cases: Cases, prior: PriorResult) -> str:
    figure = prior.bayesian
    subject = f"the {_CLASSIFIERS[cases.spec.rule]} fitted on these {cases.sample.n:,} rows"
    if figure.estimate == figure.rms == 0:
        return f"{subject[0].upper()}{subject[1:]} changes nothing, so its net gain is exactly 0."
    if cases.quantity == "error":
        claim = f"is wrong on about {figure.estimate:.1%} of new cases"
        doubt = f"{100 * figure.rms:.1f} points"
    else:
        claim = f"has a net gain of about {figure.estimate:.3f} for each new case"
        doubt = f"{figure.rms:.3f}"
    return f"Under the {prior.title.lower()} prior, {subject} {claim}, give or take {doubt} (RMS)."


def estimator_title(cases: Cases, name: EstimatorName) -> str:
    if name != "resubstitution":
        return ESTIMATORS[name]
    return "In-sample gain" if cases.quantity == "net gain" else "Resubstitution (in-sample)"


def assumptions(cases: Cases) -> list[str]:
    """The chosen prior in full, and how it meets the features' own scale."""
    return [*(_binned(cases) or _gaussian(cases)), _sampling(cases), _CAVEAT]


def _binned(cases: Cases) -> list[str]:
    if not isinstance(cases.rule, Histogram):
        return []
    weight = PRESETS[cases.spec.prior].alpha
    sentences = [
        f"Each case falls in one of {cases.rule.bins:,} bins. Numbers were cut once, at their "
        "quantiles over all rows, without looking at the labels; the bins then count as fixed.",
        f"The prior counts as {weight:g} imagined case{'' if weight == 1 else 's'} of each class "
        "in each bin (a Dirichlet prior). It takes no account of the order of the bins.",
    ]
    if cases.quantity == "net gain":
        sentences.append("The model that gave the probabilities was not fitted on these rows.")
    return sentences


def _gaussian(cases: Cases) -> list[str]:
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


def _sampling(cases: Cases) -> str:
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


def warnings(cases: Cases, chosen: PriorResult, presets: list[PriorResult]) -> list[str]:
    found = []
    if chosen.surprises:
        fitting = " and ".join(p.title.lower() for p in presets if not p.surprises)
        advice = f"They are plausible under: {fitting}." if fitting else "No preset fits them."
        found.append(
            f"These rows are implausible under the {chosen.title.lower()} prior: "
            f"{'; '.join(chosen.surprises)}. The calibrated and Bayesian estimates may be further "
            f"off than their RMS says. {advice}"
        )
    answers = [p.bayesian.estimate for p in presets]
    if max(answers) - min(answers) > chosen.bayesian.rms:
        found.append(
            f"The choice of prior matters: the Bayesian estimate runs from {min(answers):.3f} to "
            f"{max(answers):.3f} over the presets, which is more than its RMS. Report the range."
        )
    if isinstance(cases.rule, Histogram) and 2 * cases.rule.bins > cases.sample.n:
        found.append(
            f"With {cases.rule.bins:,} bins for {cases.sample.n:,} rows, the prior outweighs the "
            "data. Use fewer features or bins."
        )
    return found
