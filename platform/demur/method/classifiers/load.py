"""Demur's own classifiers by kind."""

from demur.errors import InputError
from demur.method.classifiers.base import Classifier
from demur.method.classifiers.learned import BoostedClassifier, LogisticClassifier
from demur.method.naive_bayes import HistogramNB
from demur.method.state import State

_KINDS = {kind.kind: kind for kind in (HistogramNB, LogisticClassifier, BoostedClassifier)}


def classifier_from_state(state: State) -> Classifier:
    """The classifier whose `to_state` gave this."""
    if state["kind"] not in _KINDS:
        raise InputError(f"This model's classifier, {state['kind']!r}, needs a newer Demur.")
    return _KINDS[state["kind"]].from_state(state)
