"""The same model's outputs, in the shapes in which different tools and people save them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import logit, softmax

TREES = np.array(["ash", "elm", "oak"])


@dataclass(frozen=True)
class Upstream:
    """A well calibrated model's probabilities for some cases, and their true classes."""

    proba: np.ndarray
    truth: np.ndarray
    girth: np.ndarray

    @classmethod
    def of(cls, classes, rows=300, seed=0):
        rng = np.random.default_rng(seed)
        proba = softmax(rng.normal(size=(rows, classes)) * 1.8, axis=1)
        truth = (proba.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
        return cls(proba, truth, rng.normal(50, 5, rows).round(1))

    @property
    def best(self):
        return self.proba.argmax(axis=1)

    @property
    def tuned(self):
        """The answers under a cut of 0.3."""
        return (self.proba[:, 1] > 0.3).astype(int)

    @property
    def ranks(self):
        return np.argsort(-self.proba, axis=1)

    @property
    def ordered(self):
        return -np.sort(-self.proba, axis=1)

    def named(self, pattern, names=TREES, values=None):
        values = self.proba if values is None else values
        return {pattern.format(name): values[:, at] for at, name in enumerate(names)}

    def pairs(self, most=3, names=TREES, key="label"):
        return [
            [{key: str(names[at]), "score": float(row[at])} for at in order[:most]]
            for row, order in zip(self.proba, self.ranks, strict=True)
        ]


@dataclass(frozen=True)
class Shape:
    """`columns` makes the table of a model. What the right reading gives is in the other fields.

    `known` is how many of each case's best probabilities the table holds, if not all.
    """

    classes: int
    label: str
    columns: object
    answers: str = "best"
    known: int | None = None
    options: dict = field(default_factory=dict)

    def table(self, **how):
        model = Upstream.of(self.classes, **how)
        return model, pd.DataFrame(self.columns(model))


NO_YES, SPAM = np.array(["no", "yes"]), np.array(["ham", "spam"])
SPACED = np.array(["Iris setosa", "Iris-versicolor", "Iris virginica"])


def trees(label, columns, **reading):
    """The columns, followed by the labels as names of trees."""
    return Shape(3, label, lambda m: columns(m) | {label: TREES[m.truth]}, **reading)


def binary(label, columns, names=(0, 1), **reading):
    return Shape(2, label, lambda m: {label: np.array(names)[m.truth]} | columns(m), **reading)


SHAPES = {
    "p_": trees("label", lambda m: m.named("p_{}")),
    "prefix": trees("species", lambda m: m.named("prob_{}")),
    "suffix": trees("species", lambda m: m.named("{}_probability") | {"girth": m.girth}),
    "brackets": trees("kind", lambda m: m.named("P (kind={})")),
    "RapidMiner": trees(
        "tree", lambda m: m.named("confidence({})") | {"prediction(tree)": TREES[m.best]}
    ),
    "a foreign word": trees("Baumart", lambda m: m.named("Wahrscheinlichkeit {}")),
    "bare classes": trees("truth", lambda m: m.named("{}") | {"predicted": TREES[m.best]}),
    "upper case": trees("y", lambda m: m.named("PROB_{}", np.char.upper(TREES))),
    "camel case": trees("y", lambda m: m.named("prob{}", np.char.capitalize(TREES))),
    "another order": trees("label", lambda m: dict(reversed(m.named("pr.{}").items()))),
    "numbered, with named labels": trees("label", lambda m: m.named("proba_{}", range(3))),
    "logits": trees("label", lambda m: m.named("logit_{}", values=np.log(m.proba) + 2)),
    "unnamed logits": trees("label", lambda m: m.named("{}", values=np.log(m.proba) + 1)),
    "log-probabilities": trees("gold", lambda m: m.named("lp_{}", values=np.log(m.proba))),
    "percentages": trees("label", lambda m: m.named("{} (%)", values=100 * m.proba)),
    "logits beside probabilities": trees(
        "label", lambda m: m.named("logit_{}", values=np.log(m.proba)) | m.named("prob_{}")
    ),
    "tidymodels": trees("species", lambda m: {".pred_class": TREES[m.best]} | m.named(".pred_{}")),
    "mlr3": trees("truth", lambda m: {"response": TREES[m.best]} | m.named("prob.{}")),
    "PyCaret, every score": trees(
        "species",
        lambda m: (
            {"girth": m.girth, "prediction_label": TREES[m.best]} | m.named("prediction_score_{}")
        ),
    ),
    "R's names": Shape(
        3,
        "obs",
        lambda m: (
            {"pred": SPACED[m.best], "obs": SPACED[m.truth]}
            | m.named("{}", ["Iris.setosa", "Iris.versicolor", "Iris.virginica"])
        ),
    ),
    "pandas' numbers": Shape(3, "label", lambda m: m.named("{}", range(3)) | {"label": m.truth}),
    "labels from 1": Shape(
        3,
        "label",
        lambda m: m.named("p_{}", range(3)) | {"label": m.truth + 1},
        options={"classes": {0: 1, 1: 2, 2: 3}},
    ),
    "Spark": Shape(
        3,
        "label",
        lambda m: {
            "label": m.truth * 1.0,
            "rawPrediction": list(np.log(m.proba) + 5),
            "probability": list(m.proba),
            "prediction": m.best * 1.0,
        },
    ),
    "lists": trees("label", lambda m: {"scores": m.proba.tolist()}),
    "numbers with spaces": trees(
        "label", lambda m: {"out": [" ".join(map(str, p)) for p in m.proba]}
    ),
    "pairs with bars": trees(
        "label",
        lambda m: {"out": ["|".join(map("{}:{}".format, TREES, p)) for p in m.proba]},
    ),
    "no gaps in the names": trees("树", lambda m: {"girth": m.girth} | m.named("{}概率")),
    "no one pattern": trees(
        "label", lambda m: dict(zip(["p_ash", "elm_prob", "Oak"], m.proba.T, strict=True))
    ),
    "answers first, in another language": trees(
        "Wahrheit", lambda m: {"Vorhersage": TREES[m.best]} | m.named("W_{}")
    ),
    "no telling name at all": binary(
        "label", lambda m: {"girth": m.girth, "x7": m.proba[:, 1], "x8": m.tuned}, answers="tuned"
    ),
    "tensors": trees(
        "target", lambda m: {"probs": [f"tensor({p}, device='cuda:0')" for p in m.proba.tolist()]}
    ),
    "unnamed answers": trees(
        "label", lambda m: {"gpt": TREES[m.best], "logprob": np.log(m.ordered[:, 0])}, known=1
    ),
    "the best of the best few": trees(
        "label", lambda m: {"top1": TREES[m.best], "top1_score": m.ordered[:, 0]}, known=1
    ),
    "objects": trees("target", lambda m: {"probs": pd.DataFrame(m.named("{}")).to_dict("records")}),
    "transformers, every score": trees("gold", lambda m: {"output": m.pairs()}),
    "transformers, LABEL_0": Shape(
        3,
        "label",
        lambda m: {"label": m.truth, "out": m.pairs(names=["LABEL_0", "LABEL_1", "LABEL_2"])},
    ),
    "transformers, the best two": trees("gold", lambda m: {"output": m.pairs(2)}, known=2),
    "transformers, the best": trees(
        "gold", lambda m: {"label": TREES[m.best], "score": m.ordered[:, 0]}, known=1
    ),
    "transformers, in one cell": trees(
        "gold", lambda m: {"output": [pairs[0] for pairs in m.pairs()]}, known=1
    ),
    "transformers, zero-shot": trees(
        "gold", lambda m: {"labels": TREES[m.ranks].tolist(), "scores": m.ordered.tolist()}
    ),
    "PyCaret, the best": trees(
        "species",
        lambda m: {"prediction_label": TREES[m.best], "prediction_score": m.ordered[:, 0]},
        known=1,
    ),
    "a confidence in percent": trees(
        "actual", lambda m: {"guess": TREES[m.best], "confidence": 100 * m.ordered[:, 0]}, known=1
    ),
    "an answer's log-probability": trees(
        "correct_answer",
        lambda m: {"answer": TREES[m.best], "logprob": np.log(m.ordered[:, 0])},
        known=1,
    ),
    "the best two": trees(
        "label",
        lambda m: {
            "first": TREES[m.ranks[:, 0]],
            "p_first": m.ordered[:, 0],
            "second": TREES[m.ranks[:, 1]],
            "p_second": m.ordered[:, 1],
        },
        known=2,
    ),
    "answers alone": trees(
        "actual", lambda m: {"prediction": TREES[m.best], "girth": m.girth}, known=0
    ),
    "one score": binary("actual", lambda m: {"model_score": m.proba[:, 1]}),
    "one score among features": binary(
        "churned", lambda m: {"girth": m.girth, "churn_probability": m.proba[:, 1]}, NO_YES
    ),
    "one score with no telling name": binary("label", lambda m: {"xgb": m.proba[:, 1]}),
    "the first class's score": binary("label", lambda m: {"p_ham": m.proba[:, 0]}, SPAM),
    "one logit": binary("y_true", lambda m: {"logit": logit(m.proba[:, 1])}, (False, True)),
    "scikit-learn, a tuned cut": binary(
        "y_true", lambda m: {"y_pred": m.tuned, "y_score": m.proba[:, 1]}, answers="tuned"
    ),
    "H2O": binary(
        "label", lambda m: {"predict": m.tuned} | m.named("p{}", range(2)), answers="tuned"
    ),
    "answers with no telling name": binary(
        "label", lambda m: {"flag": m.tuned} | m.named("p_{}", range(2)), answers="tuned"
    ),
    "Azure": binary(
        "spam",
        lambda m: {"Scored Labels": SPAM[m.tuned], "Scored Probabilities": m.proba[:, 1]},
        SPAM,
        answers="tuned",
    ),
    "a confidence of two classes": binary(
        "actual", lambda m: {"predicted": NO_YES[m.best], "confidence": m.ordered[:, 0]}, NO_YES
    ),
    "PyCaret 2": binary(
        "Purchase", lambda m: {"Label": NO_YES[m.best], "Score": m.ordered[:, 0]}, NO_YES
    ),
    "SPSS Modeler": binary(
        "churn",
        lambda m: {"girth": m.girth, "$R-churn": NO_YES[m.best], "$RC-churn": m.ordered[:, 0]},
        NO_YES,
    ),
    "Keras": binary("label", lambda m: {"prediction": m.proba[:, [1]].tolist()}),
    "one log-probability": binary("label", lambda m: {"log_prob": np.log(m.proba[:, 1])}),
    "labels 1 and 2": binary("label", lambda m: {"y_score": m.proba[:, 1]}, (1, 2)),
    "labels as floats": binary("label", lambda m: m.named("p_{}", range(2)), (0.0, 1.0)),
    "labels as booleans": binary("label", lambda m: m.named("p_{}", range(2)), (False, True)),
}


def saved(frame, form):
    if form == "CSV":
        return frame.to_csv(index=False).encode()
    if form == "CSV with row numbers":
        return frame.to_csv().encode()
    if form == "JSON Lines":
        return frame.to_json(orient="records", lines=True, double_precision=15).encode()
    return frame.to_parquet()


def expected(shape, model):
    """The probabilities that the right reading knows, with 0 for the others, and the answers."""
    known = model.ordered[:, (shape.known or shape.classes) - 1, None] <= model.proba
    proba = np.eye(shape.classes)[model.best] if shape.known == 0 else model.proba * known
    return proba, getattr(model, shape.answers)
