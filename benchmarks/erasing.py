"""Erasing one case among a million, against one among 10,000.

./run python -m benchmarks.erasing

The cases are copies of 100 real ones, all counted and sealed. No file holds them.
"""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count

from sqlalchemy import text

from benchmarks.scratch import clouds, scratch_installation, submit
from benchmarks.timing import Figure, report, side_by_side
from demur.accounts.caller import Caller
from demur.erasure.erasing import erase
from demur.erasure.requests import ErasureSpec
from demur.logs import configure_logging
from demur.serving.deployments import deploy
from demur.serving.predictions import predict_table
from demur.serving.requests import CaseFileSpec, DeploymentSpec
from demur.settings import Settings
from demur_workers.worker import drain

_COPIED = "deployment_id, version, author_id, inputs, predicted, rejected, answer, score, drivers"


def erasing_among(admin: Caller, cases: int) -> Callable[[], object]:
    submit(admin, clouds(1000, 6, 4), "table", gate="bayes", classifier="naive-bayes")
    drain(admin.db, ["compute"])
    deploy(admin, DeploymentSpec(model_id=1, name="stream"))
    predict_table(admin, 1, clouds(100, 6, 4, seed=1).assign(id=range(100)), CaseFileSpec())
    with admin.db.transaction() as session:
        for statement in (
            f"INSERT INTO predictions (case_id, {_COPIED}) SELECT case_id || '/' || n, {_COPIED} "
            f"FROM predictions, generate_series(2, {cases // 100}) AS n",
            "INSERT INTO backlog SELECT 1, 'predictions', id FROM predictions WHERE id > 100",
            "ANALYZE",
        ):
            session.execute(text(statement))
    drain(admin.db, ["upkeep"])
    ids = (f"{number}/50" for number in count())
    return lambda: erase(admin, ErasureSpec(deployment=1, ids=[next(ids)], reason="A benchmark"))


if __name__ == "__main__":
    configure_logging(Settings(log_level="warning"))
    with ExitStack() as stack:
        both = (
            erasing_among(stack.enter_context(scratch_installation()), n) for n in (10**6, 10**4)
        )
        many, few = side_by_side(*both, rounds=30)
    detail = f"{many * 1e3:.0f} against {few * 1e3:.0f} ms"
    sys.exit(report("Erasing", [Figure("One case", many / few, 2, detail, at_most=True)]))
