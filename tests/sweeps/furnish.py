from tests.support.data import CHEAP_REVIEW, blobs
from tests.support.sweeps import submit
from tests.support.world import PRIVATE


def furnish(member):
    gates = ["threshold", "none"]
    table = blobs(200, classes=(PRIVATE, "=1+1", "elm"))
    submit(
        member, table, name=PRIVATE, profiles=[CHEAP_REVIEW], gate=gates, withhold=[[], [PRIVATE]]
    )
