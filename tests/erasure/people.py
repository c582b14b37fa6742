import numpy as np

from demur.audit.integrity import examine
from demur.erasure import erasing
from demur.erasure.requests import ErasureSpec
from demur.monitoring.status import get_series, get_status
from tests.support.data import blobs

ROW, CASE = "Zrow-marker", "Zcase-marker"
"""The job of the first row of the uploaded table, and of the case c3."""


def people(rows, seed=0, marked=None):
    frame = blobs(rows, seed=seed)
    frame["ward"] = np.where(frame["x0"] > 0, "east", "west")
    frame["job"] = frame["label"].where(frame.index % 3 > 0, "other") + " cutter"
    if marked:
        frame.loc[marked[1], "job"] = marked[0]
    return frame


def erase(caller, reason="Request 12", **target):
    return erasing.erase(caller, ErasureSpec.parse({"reason": reason, **target}))


def findings(db, head=None):
    return [finding.message for finding in examine(db, head).findings]


def figures(caller):
    """All but the drift, which is read from the latest inputs."""
    status = get_status(caller, 1).model_dump(exclude={"drift", "alerts"})
    return status, get_series(caller, 1).model_dump()
