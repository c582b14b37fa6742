"""The settings that differ between compared runs, and warnings about unfair comparisons."""

from collections.abc import Collection, Iterator, Sequence

from demur.comparison.lines import PendingLine, StoredEvent
from demur.comparison.stored import ComparedProfile, StoredRun
from demur.experiment.spec import ExperimentSpec
from demur.specs.fields import spec_fields
from demur.store.views import View
from demur.wording import listed


class RunSetting(View):
    title: str
    values: list[str]
    """One for each of the comparison's runs."""
    differs: bool


def settings(runs: Sequence[StoredRun], profiles: dict[int, ComparedProfile]) -> list[RunSetting]:
    # Different splits may hold out the same rows, which then go by the first split's number.
    splits = {run.held_out_hash: run.split_id for run in reversed(runs)}
    described = [_describe(run, splits[run.held_out_hash], profiles) for run in runs]
    found = []
    for title in dict.fromkeys(title for each in described for title in each):
        values = [each.get(title, "not set") for each in described]
        found.append(RunSetting(title=title, values=values, differs=len(set(values)) > 1))
    return sorted(found, key=lambda setting: not setting.differs)


def warnings(
    entries: Sequence[PendingLine], events: Sequence[StoredEvent], used: Collection[ComparedProfile]
) -> Iterator[str]:
    """Reasons why some of the figures are not comparable."""
    runs = [entry.run for entry in entries]
    tables = {run.content_hash for run in runs}
    if len(tables) > 1:
        yield "The data differ. A figure depends on the table as much as on the model."
    if len({run.held_out_hash for run in runs}) > len(tables):
        yield (
            "The splits differ. Runs on other held-out rows are not paired, and part of the gap "
            "between them is chance."
        )
    if len({run.sample for run in runs}) > len({run.held_out_hash for run in runs}):
        yield "Some runs weight or group the same rows differently, so they are not paired."
    if len({profile.utilities.build() for profile in used}) > 1:
        yield "The profiles differ, and each has its own scale. Compare models under one profile."
    compared = [event for event in events if event.comparison]
    if compared and len(compared) + len(runs) > 1:
        yield "The data differ: each retraining event was scored on its own window of cases."
    for run_id in dict.fromkeys(entry.run.id for entry in entries if entry.gate.mismatched):
        yield f"Run {run_id} did not match its last replay. Do not rely on its figures."
    yield from dict.fromkeys(filter(None, map(_foreign_classes, entries)))


def omissions(
    runs: Sequence[StoredRun], events: Sequence[StoredEvent], picked: Sequence[ComparedProfile]
) -> Iterator[str]:
    """A sentence for each selected run or event that has no figures."""
    for run in runs:
        if run.status != "succeeded":
            yield f"Run {run.id} has no result: its status is {run.status}."
    for event in events:
        if event.comparison is None:
            yield f"Event {event.id} has compared no models: its status is {event.status}."
            continue
        valued = event.profile_ids([profile.id for profile in picked])
        if lacking := [profile.label for profile in picked if profile.id not in valued]:
            yield f"Event {event.id} was not valued under {listed(lacking)}."


def _foreign_classes(entry: PendingLine) -> str | None:
    if not (foreign := entry.profile.utilities.build().unknown_classes(entry.gate.classes)):
        return None
    return (
        f"The profile {entry.profile.label!r} refines classes that the results on "
        f"{entry.run.dataset!r} lack, and those utilities go unused: {listed(foreign)}."
    )


def _describe(
    run: StoredRun, split_id: int, profiles: dict[int, ComparedProfile]
) -> dict[str, str]:
    described = {
        "Dataset": f"{run.dataset}, version {run.dataset_version}",
        "Held-out rows": f"{run.held_out_rows:,}, as in split {split_id}",
        "Profiles": ", ".join(profiles[each].label for each in run.profile_ids),
    }
    unused = run.spec.unused_options()
    for field in spec_fields(ExperimentSpec):
        given = getattr(run.spec, field.name)
        described[field.title] = "not used" if field.name in unused else _text(given)
    return described | {f"Version of {name}": v for name, v in (run.versions or {}).items()}


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or value == ():
        return "not set"
    return ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
