"""onnxruntime's verdicts against the library's, for every kind of gate, on public tables.

./run python -m benchmarks.exporting FILE...

Each model is fitted to at most 1,500 of a file's rows, and answers at most 5,000 others.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from benchmarks.timing import Figure, report
from demur import AutoClassifier, Gate, GatedClassifier
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.method.exporting.models import of_gate
from demur.settings import Settings
from tests.support.onnx import run_onnx


def measure(files: tuple[Path, ...]) -> Iterator[Figure]:
    for file in files:
        dataset = read_dataset(file, ReadingSpec(), Settings()).dataset
        rows = dataset.frame.sample(frac=1, random_state=0).reset_index(drop=True)
        cut = min(len(rows) // 2, 1500)
        train, test = rows[:cut], rows[cut : cut + 5000]
        X, y = (train[dataset.features] if dataset.features else None), train[dataset.label]
        if outputs := dataset.outputs:
            classifier, given = None, {"probabilities": outputs.read(test).probabilities}
            fitted = Gate().fit(outputs.read(train).probabilities, y, X, classes=outputs.classes)
            proba = given["probabilities"]
        else:
            model, given = GatedClassifier(AutoClassifier()).fit(X, y), {}
            classifier, fitted, proba = model.estimator_, model.gate_, model.predict_proba(test)
        differing, furthest = 0, 0.0
        for gate in map(fitted.candidate, fitted.candidates_):
            found = run_onnx(of_gate(gate, classifier), test, **given)
            own, scores = gate.decide(proba, test), gate.scores(proba, test)
            other = (found["rejected"] != own["rejected"]) & (abs(scores) > 1e-6)
            differing += (other | (found["predicted"] != own["predicted"])).sum()
            furthest = max(furthest, np.abs(found["score"] - scores).max())
        detail = f"{len(test):,} rows; scores differ by at most {furthest:.0e}"
        yield Figure(file.name, differing, 0, detail, at_most=True)


@click.command(help=__doc__)
@click.argument("files", type=Path, nargs=-1, required=True)
def main(files: tuple[Path, ...]) -> None:
    sys.exit(report("Verdicts that differ", measure(files)))


if __name__ == "__main__":
    main()
