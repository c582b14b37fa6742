"""The names of the kinds of gate, importable without NumPy, Numba or scikit-learn."""

from typing import Literal

GateKind = Literal["auto", "none", "threshold", "class-threshold", "bayes", "logistic", "boosted"]
