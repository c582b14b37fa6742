"""Error estimation for samples too small to hold a part out: classical, Bayesian and calibrated.

The Bayesian estimator and the calibration are those of Dalton and Dougherty (2011, 2012).
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from demur.estimation.calibration import calibrate_discrete, calibrate_gaussian
    from demur.estimation.classical import estimate_error
    from demur.estimation.discrete import bayesian_discrete
    from demur.estimation.gain import estimate_gain
    from demur.estimation.gaussian import GaussianPrior
    from demur.estimation.posterior import bayesian_gaussian
    from demur.estimation.table import CalibrationTable
    from demur.estimation.values import Estimator

__all__ = [
    "CalibrationTable",
    "Estimator",
    "GaussianPrior",
    "bayesian_discrete",
    "bayesian_gaussian",
    "calibrate_discrete",
    "calibrate_gaussian",
    "estimate_error",
    "estimate_gain",
]

# Loaded on first use, so that specs and pages can use the light modules without Numba.
_MODULES = {
    "CalibrationTable": "table",
    "Estimator": "values",
    "GaussianPrior": "gaussian",
    "bayesian_discrete": "discrete",
    "bayesian_gaussian": "posterior",
    "calibrate_discrete": "calibration",
    "calibrate_gaussian": "calibration",
    "estimate_error": "classical",
    "estimate_gain": "gain",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
