import gc
import os

# Two processes share the cores, so idle threads must not spin.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Without it, scikit-learn skips one of its estimator checks.
os.environ.setdefault("SCIPY_ARRAY_API", "1")

# With the libraries loaded, collecting garbage as often as usual takes a tenth of the time.
gc.set_threshold(50_000)

pytest_plugins = [
    "tests.support.programs",
    "tests.support.database",
    "tests.support.data",
    "tests.support.host",
    "tests.support.serving",
    "tests.support.site",
    "tests.support.world",
]


def pytest_addoption(parser):
    parser.addoption("--api-examples", type=int, default=2, help="Requests for each API route.")


def pytest_collection_modifyitems(items):
    """Start the slow tests first, so that both processes end together."""
    slowness = {"installation": 0, "faults": 1, "runs": 2, "web": 3}
    items.sort(key=lambda item: slowness.get(item.path.parent.name, 4))
