"""`demur.load`: whatever was saved by the library, or downloaded from a run."""

from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator

from demur.errors import InputError, LimitError
from demur.method.archive import MOST_BYTES, FilePath, opened_document
from demur.method.classifiers.base import Classifier
from demur.method.compiled import defer_compiling
from demur.method.gate import Gate
from demur.method.gated import GatedClassifier
from demur.method.model import Model
from demur.method.soundness import check_classifier, check_gate, check_model
from demur.method.state import State


def load(
    path: FilePath, estimator: BaseEstimator | None = None, *, max_bytes: int = MOST_BYTES
) -> Any:
    """The gate, classifier or model in a file. Nothing in the file is run.

    A model that wrapped your own estimator comes back as its gate, or whole if you pass that
    fitted `estimator`.
    """
    with opened_document(_read(Path(path), max_bytes), max_bytes) as document:
        found = _restored(document)
        use_inputs = document.get("gated", {}).get("use_inputs", True)
    defer_compiling()
    if estimator is None:
        return found
    if not isinstance(found, Gate):
        raise InputError(f"{path} holds more than a gate, so leave out the estimator.")
    return GatedClassifier.joined(estimator, found, use_inputs=use_inputs)


def _read(path: Path, max_bytes: int) -> bytes:
    try:
        if (size := path.stat().st_size) > max_bytes:
            raise LimitError(
                f"{path} has {size:,} bytes, and the limit is {max_bytes:,}. If it is a model of "
                "yours, raise max_bytes."
            )
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _restored(document: State) -> object:
    if "model" in document:
        from demur.portable.run_model import RunModel  # Only it needs the readers of files.

        return RunModel(check_model(Model.from_state(document["model"])))
    if "classifier" in document:
        return check_classifier(Classifier.from_state(document["classifier"]))
    gate, parts = check_gate(Gate.from_state(document["gate"])), document.get("gated", {})
    if not parts.get("classifier"):
        return gate
    classifier = check_classifier(Classifier.from_state(parts["classifier"]), gate)
    return GatedClassifier.joined(classifier, gate, use_inputs=parts["use_inputs"])
