from demur.monitoring import alerts, shadows
from demur.monitoring.requests import AcknowledgementSpec, ShadowSpec
from demur.serving.labels import label
from tests.support.data import work
from tests.support.world import PRIVATE


def furnish(member):
    label(member, 1, [("c0", f"{PRIVATE} too")])
    work(member.db)
    alerts.acknowledge(member, 1, AcknowledgementSpec(note=PRIVATE))
    shadows.start_shadow(member, 1, ShadowSpec(model_id=2))
