"""The paper's classifier as an experiment uses it: naive Bayes on a searched set of features."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from demur.errors import InputError
from demur.method.classifiers.base import Classifier, ClassifierKind, TableRows, Trained
from demur.method.classifiers.histogram_nb import HistogramNB
from demur.method.classifiers.wrapper import search_classifier
from demur.method.kinds import TableOutline
from demur.method.labels import require_classes
from demur.method.search import plan
from demur.method.search.plan import Strategy
from demur.specs.base import Texts, as_words
from demur.specs.fields import option
from demur.values import Spellings
from demur.wording import listed

# More rows support more bins, and with very many, fewer bins seldom win the search.
_BINS_FROM_ROWS = {50_000: (64,), 2_000: (16, 32, 64), 0: (8, 16, 32)}
_DEFAULTS: dict[str, object] = {"binning": "quantile", "smoothing": 0.1, "prior": "empirical"}
_PAPER_DEFAULTS = {
    "bins": (16, 32, 64, 128, 256, 512),
    "binning": "equal-width",
    "smoothing": 0.1,
    "prior": "uniform",
}
_ENTRY = re.compile(r"\s*(.+?)\s*=\s*(\d+\.?\d*|\.\d+)\s*(?:[,;]|$)")


BinCounts = Annotated[
    tuple[Annotated[int, Field(ge=2, le=4096)], ...],
    Field(max_length=16),
    BeforeValidator(as_words),
    AfterValidator(lambda bins: tuple(sorted(set(bins)))),
]


class NaiveBayes(ClassifierKind):
    name = "naive-bayes"
    complexity = 10
    exact = True
    exclusive: ClassVar[tuple[str, ...]] = ("class_priors", "costs")

    search: Annotated[Strategy, option("Classifier", "Feature search")] = "auto"
    """How naive Bayes chooses its features. With auto, exhaustive up to 16 features, and hybrid
    above."""
    keep_best: Annotated[bool, option("Classifier", "Keep only the best subsets")] = False
    """Stores the best subsets of each size and the distribution of scores, not every evaluation. An
    exhaustive search of more than 22 features needs it."""
    bins: Annotated[BinCounts, option("Classifier", "Bin counts to try")] = ()
    """Each count gets its own search, as in 8,16,32. Left empty, they suit the data's size."""
    binning: Annotated[
        Literal["auto", "quantile", "equal-width"], option("Classifier", "Binning")
    ] = "auto"
    """Bins of equal counts (quantile) or of equal width."""
    smoothing: Annotated[
        Annotated[float, Field(ge=1e-06, le=1000)] | None, option("Classifier", "Smoothing")
    ] = None
    """Added to each bin's count, so that none is zero."""
    prior: Annotated[
        Literal["auto", "empirical", "uniform", "given"], option("Classifier", "Prior")
    ] = "auto"
    """The classes' shares in the training rows (empirical), equal shares, or given ones."""
    class_priors: Annotated[Texts, option("Classifier", "Given prior")] = ()
    """A share for every class, as in B=0.9,M=0.1."""
    costs: Annotated[Texts, option("Classifier", "Misclassification costs")] = ()
    """Searches features by cost, not accuracy. B:M=5 makes predicting B for an actual M cost 5; any
    other error costs 1."""

    @classmethod
    def estimator(cls, **parameters: Any) -> Classifier:
        return HistogramNB(**parameters)

    def resolved(self, table: TableOutline) -> Self:
        bins = next(bins for rows, bins in _BINS_FROM_ROWS.items() if len(table.features) >= rows)
        defaults = _PAPER_DEFAULTS if table.paper else _DEFAULTS | {"bins": bins}
        decided = {k: v for k, v in defaults.items() if getattr(self, k) in ("auto", None, ())}
        decided["search"] = plan.resolve(self.search, len(table.features.columns))
        for pair in _entries(self.costs, "B:M=5"):
            _check_pair(pair, table.classes)
        if self.class_priors:
            decided["prior"], shares = "given", _entries(self.class_priors, "B=0.9")
            shares = dict(zip(require_classes(shares, table.classes), shares.values(), strict=True))
            if lacking := [
                c for c in table.classes if not shares.get(c) and c not in table.withheld
            ]:
                raise InputError(f"The given prior needs a share above 0 for {listed(lacking)}.")
        return self.model_copy(update=decided)

    def check(self, table: TableOutline, max_subsets: int) -> None:
        plan.check_size(len(table.features.columns), self.search, self.keep_best, max_subsets)
        if not any(column.nunique() > 1 for _, column in table.features.items()):
            raise InputError("Every feature is constant, so there is nothing to classify by.")

    def train(
        self, sample: TableRows, classes: Sequence[str], seed: int, test: TableRows | None
    ) -> Trained:
        template = HistogramNB(**self.model_dump(include={"binning", "smoothing", "prior"}))
        spell = Spellings(classes).spell
        if shares := _entries(self.class_priors, "B=0.9"):
            shares = {spell(name): share for name, share in shares.items()}
            total = sum(shares[name] for name in classes)
            template.set_params(prior={name: shares[name] / total for name in classes})
        given = _entries(self.costs, "B:M=5").items()
        cells = {cell: cost for pair, cost in given for cell in _readings(pair, classes)}
        costs = [[cells.get((p, a), float(p != a)) for a in classes] for p in classes]
        classifier, searches = search_classifier(
            template,
            sample.X,
            sample.y,
            classes=classes,
            bins=self.bins,
            folds=sample.folds if test is None else None,
            scored_on=None if test is None else (test.X, test.y),
            costs=np.array(costs) if cells else None,
            sample_weight=sample.weights,
            strategy=self.search,
            keep_best=self.keep_best,
            random_state=seed,
        )
        return Trained(classifier, tuple(searches))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.prior == "given" and not self.class_priors:
            raise ValueError("A given prior needs a share for each class")
        if self.class_priors and self.prior not in ("auto", "given"):
            raise ValueError("Shares of classes need the given prior")
        return self


def _entries(texts: tuple[str, ...], example: str) -> dict[str, float]:
    """The numbers in texts such as "B=0.9,M=0.1", by name."""
    for text in texts:
        if rest := _ENTRY.sub("", text).strip():
            raise InputError(
                f"Cannot read {rest!r}. Write it as in {example}, with a number of 0 or more."
            )
    return {name: float(number) for text in texts for name, number in _ENTRY.findall(text)}


def _readings(pair: str, classes: Sequence[str]) -> list[tuple[str, str]]:
    """Each way to split a pair of classes at a colon, since a class's name may hold one too."""
    colons = (at for at, character in enumerate(pair) if character == ":")
    spell = Spellings(classes).spell
    return [(spell(pair[:at].strip()), spell(pair[at + 1 :].strip())) for at in colons]


def _check_pair(pair: str, classes: list[str]) -> None:
    if sum(set(cell) <= set(classes) for cell in _readings(pair, classes)) != 1:
        raise InputError(
            f"The cost {pair!r} must name the predicted class, a colon, and the actual class. "
            f"The classes are {listed(classes)}."
        )
