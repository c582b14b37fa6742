"""How often `max_error` is broken, and how much it accepts, beside MAPIE.

    ./run --group benchmarks python -m benchmarks.guarantee FILE=LIMIT[=SHARE]...

Each file of a model's outputs stands for all cases. Each seeded draw takes 4,000 of its rows to fit
on, and is then judged on the whole file. SHARE is a share accepted that Demur should come near.
"""

import argparse
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from mapie.risk_control import BinaryClassificationController

from benchmarks.timing import Figure, report
from demur import Gate, Utilities
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.outputs.classes import label_positions
from demur.settings import Settings

ROWS = 4000
CONFIDENCE = 0.95
SHORTFALL = {"threshold": 0.01, "auto": 0.03}
ACCEPT_ALL = Utilities(tp=1, fn=0, fp=0, tn=0.01)
"""These utilities reject nothing by themselves, so the limit alone sets the cut."""


def accepted_by(kind: str, proba, truth, drawn, limit: float) -> np.ndarray:
    if kind != "MAPIE":
        gate = Gate(ACCEPT_ALL, kind, max_error=limit, confidence=CONFIDENCE)
        return ~gate.fit(proba[drawn], truth[drawn]).rejects(proba)
    # To MAPIE, accepting is a binary classifier whose precision is the accepted answers' accuracy.
    confidence, right = proba.max(axis=1, keepdims=True), proba.argmax(axis=1) == truth
    controller = BinaryClassificationController(
        lambda column: np.hstack([1 - column, column]), "precision", 1 - limit, CONFIDENCE
    ).calibrate(confidence[drawn], right[drawn].astype(int))
    if controller.best_predict_param is None:
        return np.zeros(len(truth), dtype=bool)
    return controller.predict(confidence) == 1


def measure(file: Path, limit: float, share: float | None, draws: int) -> Iterator[Figure]:
    dataset = read_dataset(file, ReadingSpec(), Settings()).dataset
    proba = dataset.outputs.read(dataset.frame).probabilities
    truth = label_positions(dataset.labels, dataset.outputs.classes)
    wrong, shares, name = proba.argmax(axis=1) != truth, {}, f"{file.stem} at {limit:.0%}"
    for kind in ("MAPIE", *SHORTFALL):
        accepted, broken = [], []
        for seed in range(draws):
            drawn = np.random.default_rng(seed).integers(len(truth), size=ROWS)
            taken = accepted_by(kind, proba, truth, drawn, limit)
            accepted.append(taken.mean())
            broken.append(wrong[taken].sum() > limit * taken.sum())
        shares[kind], ours = np.mean(accepted), kind in SHORTFALL
        most = 1 - CONFIDENCE + 1e-9 if ours else None
        yield Figure(f"{name}, {kind}: broken", np.mean(broken), most, f"{draws} draws", True)
        least = round(share - SHORTFALL[kind], 3) if ours and share else None
        yield Figure(f"{name}, {kind}: accepted", shares[kind], least)
        if ours:
            yield Figure(f"{name}, {kind}: lead over MAPIE", shares[kind] - shares["MAPIE"], 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", help="such as cifar10.csv=0.02=0.822")
    parser.add_argument("--draws", type=int, default=200)
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # A draw that can promise nothing counts as accepting nothing.
    figures = []
    for file, limit, *share in (case.split("=") for case in options.cases):
        near = float(share[0]) if share else None
        figures += measure(Path(file), float(limit), near, options.draws)
    return report("The limit on errors", figures)


if __name__ == "__main__":
    sys.exit(main())
