"""Compiles the bytecode and the kernels once, which the tests' many processes would all do."""

import demur_web.app  # noqa: F401
import demur_workers.worker  # noqa: F401
from demur import evaluate
from tests.support.data import blobs

if __name__ == "__main__":
    evaluate(blobs(200))
    evaluate(blobs(200, classes=("ash", "birch")), gate="none", search="exhaustive", keep_best=True)
