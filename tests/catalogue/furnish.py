from demur.catalogue import annotations
from demur.catalogue.requests import Annotation
from demur.runs.tables import RunRow
from tests.support.world import PRIVATE


def furnish(member):
    annotations.annotate(member, RunRow, 1, Annotation(tags=[PRIVATE], notes=PRIVATE))
