"""The steps of a review, and what the log says of the queue without its help."""

from demur.reviewing import reviews
from demur.reviewing.queues import get_queue
from demur.reviewing.requests import ReviewSpec
from demur.serving.cases import every_prediction
from demur.serving.requests import CaseListing


def in_wards(frame):
    return frame.assign(ward=frame["x0"].gt(0).map({True: "west", False: "east"}))


def take(caller, deployment=1):
    reviews.take(caller, deployment)
    return get_queue(caller, deployment).case


def answer(caller, case, label="ash", **more):
    return reviews.answer(caller, 1, case.prediction_id, ReviewSpec(label=label, **more))


def due(admin):
    """The cases that should wait, in the order in which they should come."""
    cases = every_prediction(admin, 1, CaseListing())
    waiting = [c for c in cases if c.label is None and (c.rejected or c.spot_check)]
    return sorted(waiting, key=lambda c: (c.rejected, -c.score * c.rejected, c.prediction_id))


def labels(admin, deployment=1):
    cases = every_prediction(admin, deployment, CaseListing(labelled=True))
    return {case.id: case.label for case in cases}
