from .client import Client as Client
from .library import evaluate as evaluate
from .method.classifiers.histogram_nb import HistogramNB as HistogramNB
from .method.gate import Gate as Gate
from .method.gated import GatedClassifier as GatedClassifier
from .method.metafeatures import metafeatures as metafeatures
from .method.money import Money as Money
from .method.utilities import Utilities as Utilities
