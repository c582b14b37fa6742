"""What a package needs in order to add a kind of gate or classifier."""

from demur.method.classifiers.base import ClassifierKind, EncodedRows, Predictor
from demur.method.decision import Evidence, Rule
from demur.method.gates.base import GateKind, TrainingRows
from demur.specs.fields import option

__all__ = [
    "ClassifierKind",
    "EncodedRows",
    "Evidence",
    "GateKind",
    "Predictor",
    "Rule",
    "TrainingRows",
    "option",
]
