from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.comparison import differences, stored
from demur.comparison.differences import RunSetting
from demur.comparison.leaders import Leader, leaders
from demur.comparison.lines import Lead, Line, PendingLine, StoredEvent, event_lines, references
from demur.comparison.requests import Selection
from demur.comparison.stored import ComparedProfile, StoredGate
from demur.comparison.swept import compared_boards, sweep_warnings
from demur.errors import LimitError
from demur.retraining.tables import EventRow
from demur.runs.tables import ModelRow
from demur.store.views import View
from demur.sweeps.tables import SweepRow

MOST_LINES = 600


class Named(View):
    id: int
    name: str


class ComparisonView(View):
    leaders: list[Leader]
    """The model that delivers most, for each profile."""
    lines: list[Line]
    """In the order of `profiles`."""
    profiles: list[ComparedProfile]
    """The picked ones, then any other that values a line."""
    runs: list[Named]
    """Those whose settings are listed: of the lines, and of the events' challengers."""
    events: list[Named]
    sweeps: list[Named]
    settings: list[RunSetting]
    warnings: list[str]
    omissions: list[str]


def compare(caller: Caller, selection: Selection, *, paired: bool = True) -> ComparisonView:
    """Compare the selection. Without `paired`, rows are loaded only to revalue a gate."""
    with caller.reading() as session:
        rows = stored.load_rows(session, caller, EventRow, selection.event)
        events = [StoredEvent.model_validate(row) for row in rows]
        sweeps = stored.load_rows(session, caller, SweepRow, selection.sweep)
        gates = _gates(session, caller, selection)
        run_ids = [*selection.run, *(gate.run_id for gate in gates), *(e.run_id for e in events)]
        runs = stored.load_runs(session, caller, list(dict.fromkeys(filter(None, run_ids))))
        profile_ids = [
            *selection.profile,
            *(each for run in runs.values() for each in run.profile_ids),
            *(each for sweep in sweeps for each in sweep.profile_ids),
            *(each for event in events for each in event.profile_ids(selection.profile)),
        ]
        profiles = stored.load_profiles(session, caller, list(dict.fromkeys(profile_ids)))
        boards = [
            board
            for sweep in sweeps
            for board in compared_boards(session, sweep, profiles, selection.profile)
        ]

        entries = [
            PendingLine(gate, runs[gate.run_id], profiles[gate.profile_id], profiles[each])
            for gate in gates
            for each in {gate.profile_id, *(selection.profile if selection.run else [])}
        ]
        if len(entries) > MOST_LINES:
            raise LimitError(
                f"That makes {len(entries):,} figures, and a comparison holds {MOST_LINES}. Pick "
                "fewer runs or profiles."
            )
        others = references(entries, selection.reference) if paired else [None] * len(entries)
        pairs = list(zip(entries, others, strict=True))
        needed = [e for e, other in pairs if other or e.revalued] + list(filter(None, others))
        decisions = stored.load_decisions(
            session, {e.gate.id: e.gate for e in needed}.values(), runs
        )

    picked = [profiles[each] for each in selection.profile]
    lines = [entry.line(decisions, other) for entry, other in pairs]
    lines += [line for event in events for line in event_lines(event, profiles, selection.profile)]
    lines += [line for board in boards for line in board.lines()]
    used, order = {line.profile_id for line in lines}, list(profiles)
    known = dict(lead for board in boards for lead in board.leads())
    warnings = [*differences.warnings(entries, events, [profiles[each] for each in used])]
    warnings += sweep_warnings(boards, len(entries) + len(events))
    omissions = [*differences.omissions([runs[each] for each in selection.run], events, picked)]
    omissions += [
        f"No run of sweep {each.id} has a result." for each in sweeps if not each.runs_succeeded
    ]
    lines.sort(key=lambda line: order.index(line.profile_id))
    return ComparisonView(
        leaders=leaders(lines, entries, decisions, known) if paired else [],
        lines=lines,
        profiles=[p for p in profiles.values() if p.id in used or p.id in selection.profile],
        runs=[Named(id=run.id, name=run.name) for run in runs.values()],
        events=[Named(id=event.id, name=event.deployment) for event in events],
        sweeps=[Named(id=sweep.id, name=sweep.name) for sweep in sweeps],
        settings=differences.settings(list(runs.values()), profiles),
        warnings=list(dict.fromkeys(warnings)),
        omissions=omissions,
    )


def table_of(comparison: ComparisonView) -> tuple[list[str], list[list[object]]]:
    """A comparison as a header and flat rows, each with its run's differing settings."""
    own = ("delivered", "cost", "net_gain", "money")
    estimates = (*own, *(f"lead_in_{name}" for name in Lead.model_fields))
    plain = [name for name in Line.model_fields if name not in (*own, "lead")]
    differing = [setting for setting in comparison.settings if setting.differs]
    currencies = {profile.id: profile.currency for profile in comparison.profiles}
    columns: dict[int | None, int] = {run.id: i for i, run in enumerate(comparison.runs)}
    header = [*plain, *(name + end for name in estimates for end in ("", "_low", "_high"))]
    rows = []
    for line in comparison.lines:
        row = [getattr(line, name) for name in plain]
        for each in (*(getattr(line, name) for name in own), *dict(line.lead or Lead()).values()):
            row += [each.value, each.low, each.high] if each else [None] * 3
        row.append(currencies[line.profile_id])
        rows.append(
            row + [s.values[columns[line.run_id]] if line.run_id else None for s in differing]
        )
    return [*header, "currency", *(setting.title for setting in differing)], rows


def _gates(session: Session, caller: Caller, selection: Selection) -> list[StoredGate]:
    if not (selection.run or selection.event or selection.sweep):
        return stored.load_gates(session, caller, stored.latest_tuned_for(selection.profile))
    gates = stored.load_gates(session, caller, ModelRow.run_id.in_(selection.run))
    return sorted(gates, key=lambda gate: selection.run.index(gate.run_id))
