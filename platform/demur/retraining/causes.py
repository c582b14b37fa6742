"""Finding the causes for retraining that a policy turns on, and that no event has handled yet."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
from sqlalchemy import exists, func, select

from demur.experiment.snapshot import SnapshotData
from demur.method.realised import realised
from demur.method.tallies import Tallies, labelled
from demur.monitoring.alerts import open_alerts
from demur.retraining.ledger import Cause, causes_of, previous_event
from demur.retraining.policies import spec_of
from demur.retraining.requests import PolicySpec
from demur.retraining.state import DeploymentState
from demur.retraining.tables import CauseRow, EventRow, PolicyRow
from demur.serving.deployments import count_labelled
from demur.serving.labelled import label_names
from demur.serving.tables import OutcomeRow
from demur.serving.tallies import Counting
from demur.wording import listed, quoted


@dataclass(frozen=True)
class Causes:
    new: list[Cause]
    """The causes that need a new event."""
    fired: set[str]
    """The keys of the causes that already have an event."""

    def standing(self, causes: Sequence[CauseRow]) -> list[CauseRow]:
        """Those of a waiting event's causes that have not passed."""
        return [cause for cause in causes if cause.kind == "person" or cause.key in self.fired]


def find_causes(now: DeploymentState, policy: PolicyRow | None) -> Causes:
    """A cause that lasts fires again after each event that left it open, under another key."""
    found = Causes([], set())
    if policy is None:
        return found
    query = select(CauseRow.key, EventRow).join(EventRow, EventRow.id == CauseRow.event_id)
    query = query.where(CauseRow.deployment_id == now.deployment.id)
    events = dict(now.session.execute(query).all())
    for cause in _present(now, policy, events):
        latest = cause
        while (event := events.get(latest.key)) and _left_open(now, policy, event, cause):
            latest = replace(cause, identity=(*cause.identity, "after", event.id))
        if event:
            found.fired.add(latest.key)
        else:
            found.new.append(latest)
    return found


def corrected_classes(now: DeploymentState, event: EventRow) -> list[str]:
    """The new classes that the event's challenger learns, but that no label names any more."""
    classes = (c.subjects[0] for c in causes_of(now.session, event.id) if c.kind == "new class")
    unlearned = SnapshotData.model_validate(event.data).unlearned
    named = exists().where(OutcomeRow.deployment_id == now.deployment.id)
    return [
        name
        for name in classes
        if name not in unlearned
        and not now.session.scalar(select(named.where(OutcomeRow.label == name)))
    ]


def _left_open(now: DeploymentState, policy: PolicyRow, event: EventRow, cause: Cause) -> bool:
    """Whether the event has ended without a decision on a model that learned from the cause."""
    if event.ended_at is None:
        return False
    if event.status in ("withdrawn", "superseded"):
        return True
    if event.challenger_id is None or (cause.kind == "alert" and event.status == "kept"):
        # It failed, was stopped or mended nothing, and with the same data so would the next.
        new = count_labelled(now.session, now.deployment.id) - (event.labelled or 0)
        return new >= spec_of(policy).min_labels
    return any(name in SnapshotData.model_validate(event.data).unlearned for name in cause.subjects)


def _present(now: DeploymentState, policy: PolicyRow, fired: Collection[str]) -> list[Cause]:
    """The present causes. A lasting one, such as a new class, counts once per deployed run."""
    spec, found = spec_of(policy), list[Cause]()
    if spec.new_class:
        found += _new_classes(now)
    if spec.changed_features:
        found += _changed_features(now)
    if spec.changed_upstream:
        found += _changed_upstream(now)
    if spec.revised_profile:
        found += _revised_profile(now)
    found += _alerts(now, spec)
    if spec.gain_floor is not None:
        found += _low_gain(now, spec.gain_floor, spec.min_labels, fired)
    if spec.new_labels:
        found += _new_labels(now, spec.new_labels)
    if spec.every_hours:
        found += _schedule(now, policy, spec.every_hours)
    return found


def _new_classes(now: DeploymentState) -> Iterator[Cause]:
    names = label_names(now.session, now.deployment.id)
    for name in (name for name in names if name not in now.model.classes):
        reason = f"Labels name the class {quoted(name)}, which the live model does not know."
        yield Cause("new class", (now.origin.id, name), reason, [name])


def _changed_features(now: DeploymentState) -> Iterator[Cause]:
    offered = {column.name for column in now.inputs}
    for name in sorted(offered - {column.name for column in now.fitted_inputs}):
        reason = f"Cases now come with the column {quoted(name)}."
        yield Cause("changed features", (now.origin.id, "added", name), reason, [name])
    read = {column.name for column in now.model.inputs}.intersection(
        c.name for c in now.fitted_inputs
    )
    if lost := sorted(read - offered):
        reason = f"Cases now leave empty what the live model reads: {listed(lost)}."
        yield Cause("changed features", (now.origin.id, "lost", *lost), reason)


def _changed_upstream(now: DeploymentState) -> Iterator[Cause]:
    if now.upstream != now.fitted_upstream:
        old, new = (quoted(v) if v else "unnamed" for v in (now.fitted_upstream, now.upstream))
        reason = f"The upstream model's version went from {old} to {new}."
        yield Cause("changed upstream", (now.live.id, now.upstream), reason)


def _revised_profile(now: DeploymentState) -> Iterator[Cause]:
    if now.profile_revised:
        profile = now.profiles[0]
        reason = f"Version {profile.version} of {quoted(profile.name)} has other utilities."
        yield Cause("revised profile", (now.origin.id, profile.id), reason)


def _alerts(now: DeploymentState, spec: PolicySpec) -> Iterator[Cause]:
    wanted = {"accepted error": spec.on_alert, "capacity": spec.on_alert, "drift": spec.on_drift}
    for alert in open_alerts(now.session, now.deployment.id) if any(wanted.values()) else ():
        if wanted.get(alert.kind) and alert.version == now.deployment.version:
            yield Cause("alert", (alert.id,), f"Alert {alert.id} is open. {alert.summary}")


def _low_gain(
    now: DeploymentState, floor: float, labels: int, fired: Collection[str]
) -> Iterator[Cause]:
    """A cause for each drop below the floor. The gain must recover before it fires again."""
    version = now.deployment.version
    counting = Counting.of(now.session, now.deployment)
    every = counting.tallies(now.session)
    tallies = every[every["version"] == version]
    stretches = _stretches(tallies, labels)
    gains = ((some["period"].max(), realised(some, counting.bands, "gain")) for some in stretches)
    known = ((until, gain.interval.value) for until, gain in gains if gain)
    latest = next(known, None)
    if latest is None or latest[1] >= floor:
        return
    recovered = next((until for until, gain in known if gain >= floor), None)
    reason = f"The recent realised net gain, {latest[1]:.4f}, is below the floor of {floor:g}."
    spell = [
        Cause("low gain", (version, floor, float(period)), reason)
        for period in np.unique(tallies["period"])
        if (recovered is None or recovered < period) and period <= latest[0]
    ]
    yield next((cause for cause in spell if cause.key in fired), spell[-1])


def _stretches(tallies: Tallies, labels: int) -> Iterator[Tallies]:
    """Runs of periods, latest first, that each hold at least so many labelled cases."""
    periods, place = np.unique(tallies["period"], return_inverse=True)
    found = np.bincount(place, labelled(tallies))
    stretch: list[int] = []
    # A period whose labels are still to come says nothing yet.
    for position in np.flatnonzero(found)[::-1]:
        stretch.append(position)
        if found[stretch].sum() >= labels:
            yield tallies[np.isin(tallies["period"], periods[stretch])]
            stretch = []


def _new_labels(now: DeploymentState, enough: int) -> Iterator[Cause]:
    last = previous_event(now.session, now.deployment.id)
    new = count_labelled(now.session, now.deployment.id) - ((last and last.labelled) or 0)
    if new >= enough:
        reason = f"{new:,} more cases have labels; the policy retrains after {enough:,}."
        yield Cause("new labels", (last and last.id,), reason)


def _schedule(now: DeploymentState, policy: PolicyRow, hours: float) -> Iterator[Cause]:
    last = previous_event(now.session, now.deployment.id)
    since = (last.ended_at or last.created_at) if last else policy.created_at
    clock = now.session.execute(select(func.clock_timestamp())).scalar_one()
    if clock - since >= timedelta(hours=hours):
        yield Cause("schedule", (last and last.id,), f"The policy retrains every {hours:g} h.")
