"""Error estimation for samples too small to hold a part out: classical, Bayesian and calibrated.

The Bayesian estimator and the calibration are those of Dalton and Dougherty (2011, 2012).
"""

import lazy_loader

# The names in __init__.pyi load on first use, since scikit-learn and Numba are slow to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
