"""Error estimation for samples too small to hold a part out: classical, Bayesian and calibrated.

The Bayesian estimator and the calibration are those of Dalton and Dougherty (2011, 2012).
"""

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
