"""Replaying a run from what is stored: its record, its stored models, then all of its work."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd
from sqlalchemy import select

from demur.audit.comparing import (
    ReplayCheck,
    compare_decisions,
    compare_evaluations,
    compare_figures,
    judged,
)
from demur.audit.provenance import check_run, rows_of_run
from demur.datasets.tables import DatasetRow
from demur.experiment.held_out import held_out_decisions
from demur.experiment.performance import measure
from demur.experiment.resolve import kinds_in_use
from demur.experiment.run import Result, library_versions, rescore
from demur.files.parquet import content_hash
from demur.method.classifiers.base import CLASSIFIERS
from demur.method.monitor import current_monitor
from demur.method.search.result import SearchRecord
from demur.method.utilities import Utilities
from demur.method.valuation import value
from demur.runs.evaluation_rows import read_evaluations
from demur.runs.execution import RunInputs, load_inputs
from demur.runs.models import scoring_model, stored_decisions
from demur.runs.runs import ModelView
from demur.runs.searches import summarise
from demur.runs.tables import ModelRow, RunRow, SearchRow
from demur.runs.valuations import listed_figures
from demur.store.database import Database, DatabaseDownError
from demur.store.findings import snapshot
from demur.work.attempts import reason_for

_REPORTED = {
    "net_gain": "reported_gain",
    "low": "reported_low",
    "high": "reported_high",
    "verdict": "reported_verdict",
}


def replay(db: Database, run_id: int) -> list[ReplayCheck]:
    """Replay a run. An error is raised, unless a mismatch came first: then both are reported."""
    made: list[ReplayCheck] = []
    try:
        for comparison in _comparisons(db, run_id):
            made.append(comparison)
    except DatabaseDownError:
        raise
    except Exception as error:
        if all(comparison.outcome != "mismatch" for comparison in made):
            raise
        made.append(judged("refit", "The replay could not go on", (0, [reason_for(error)])))
    return made


def _comparisons(db: Database, run_id: int) -> Iterator[ReplayCheck]:
    current_monitor().progress("Checking the record", 0, 1)
    with snapshot(db) as session:
        run = session.get_one(RunRow, run_id)
        rows = sum(map(len, rows_of_run(session, run).values()))
        faults = [finding.message for finding in check_run(session, run)]
    yield judged("record", "Its rows and files, against their seals", (rows, faults))

    with db.transaction() as session:
        models = select(ModelRow).filter_by(run_id=run_id).order_by(ModelRow.position)
        searches = select(SearchRow).filter_by(run_id=run_id).order_by(SearchRow.id)
        inputs = load_inputs(session, run)
        stored = _Stored(
            db, run, inputs, session.scalars(models).all(), session.scalars(searches).all()
        )
        cited = {"content_hash": session.get_one(DatasetRow, run.dataset_id).content_hash}
    found = {"content_hash": content_hash(inputs.dataset)}
    yield judged("record", "The table, against its hash", compare_figures(cited, found))

    if inputs.dataset.erased is not None:
        yield from stored.without_erased_rows()
        return
    for model, utilities in zip(stored.models, inputs.profiles, strict=True):
        current_monitor().progress("Scoring the stored models", model.position, len(stored.models))
        yield from stored.rescored(model, utilities)
    result = inputs.compute()
    yield from stored.searched(result)
    yield from stored.refitted(result)


@dataclass(frozen=True)
class _Stored:
    db: Database
    run: RunRow
    inputs: RunInputs
    models: Sequence[ModelRow]
    searches: Sequence[SearchRow]

    def rescored(self, row: ModelRow, utilities: Utilities) -> Iterator[ReplayCheck]:
        """Check that the stored model gives the stored decisions, and they the stored figures."""
        dataset, split, spec = self.inputs.dataset, self.inputs.split, self.inputs.spec
        with self.db.transaction() as session:
            model = replace(scoring_model(session, row), utilities=utilities)
        scored = rescore(model, dataset, split, spec)
        decisions = compare_decisions(self._decisions(row), scored)
        yield judged("stored model", f"Model {row.id}: held-out decisions", decisions)

        performance = measure(model, scored, dataset, split, spec)
        figures, listed = performance.model_dump(mode="json"), listed_figures(performance)
        report = ModelView.model_validate(row).report.model_dump(mode="json")
        stored = {name: report[name] for name in figures}
        stored["listed"] = {name: getattr(row, name) for name in listed}
        figures["listed"] = listed
        # A model and its run repeat the net gain as the report first gave it.
        gain = row.report["net_gain"]
        first = gain["held_out"], gain["low"], gain["high"], row.report["verdict"]
        for name, holder in {"model": row, "run": self.run}.items():
            if holder is row or row.position == 0:
                stored[name] = {key: getattr(holder, column) for key, column in _REPORTED.items()}
                figures[name] = dict(zip(_REPORTED, first, strict=True))
        tally = compare_figures(stored, figures)
        yield judged("stored model", f"Model {row.id}: counts and figures", tally)

    def without_erased_rows(self) -> Iterator[ReplayCheck]:
        """Check what needs only the rows that are left, and the labels of the others."""
        dataset, split, spec = self.inputs.dataset, self.inputs.split, self.inputs.spec
        for row, utilities in zip(self.models, self.inputs.profiles, strict=True):
            stored = self._decisions(row)
            if len(left := stored[dataset.present[stored["row"]]]):
                with self.db.transaction() as session:
                    scored = rescore(scoring_model(session, row), dataset, split, spec)
                title = f"Model {row.id}: held-out decisions on the rows that are left"
                yield judged("stored model", title, compare_decisions(left, scored))
            if not spec.vote_window:
                classes = ModelView.model_validate(row).report.confusion.classes
                worth = value(
                    held_out_decisions(stored, dataset, spec, classes, row.gate), utilities
                )
                figures = {"delivered": worth.delivered.value, "net_gain": worth.net_gain.value}
                tally = compare_figures({name: getattr(row, name) for name in figures}, figures)
                title = f"Model {row.id}: delivered utility and net gain, from its stored decisions"
                yield judged("stored model", title, tally)
        lacking = f"{(~dataset.present).sum():,} of the {len(dataset):,} rows have been erased."
        yield ReplayCheck(
            part="refit",
            title="The searches, the refit and the other figures",
            compared=0,
            outcome="unchecked",
            differences=[lacking],
        )

    def searched(self, result: Result) -> Iterator[ReplayCheck]:
        """Compare the searches. A gate's search may differ if its classifier's answers do."""
        records = [*result.searches, *(s for gated in result.profiles for s in gated.searches)]
        classifier = CLASSIFIERS.all().get(self.inputs.spec.classifier)
        may_differ = bool(classifier and not classifier.exact and self._changed_versions)
        if len(records) != len(self.searches):
            told = f"{len(self.searches)} are stored, and the replay made {len(records)}."
            yield judged("search", "The searches", (len(records), [told]), may_differ=may_differ)
            return
        for done, (row, record) in enumerate(zip(self.searches, records, strict=True)):
            current_monitor().progress("Comparing the evaluations", done, len(records))
            yield self._compare_search(row, record, may_differ and record.level == "gate")

    def refitted(self, result: Result) -> Iterator[ReplayCheck]:
        """Compare the refit, which may differ under another version of the method or a library."""
        spec, changed = result.spec, self._changed_versions
        exact = all(kind.exact for _, kind in kinds_in_use(spec)) and not spec.second_level
        may_differ = "method" in changed or bool(changed and not exact)
        for row, gated in zip(self.models, result.profiles, strict=True):
            report = gated.report.model_dump(mode="json")
            tallies = {
                "held-out decisions": compare_decisions(self._decisions(row), gated.scored),
                "its whole report": compare_figures(row.amended_report, report),
            }
            for title, tally in tallies.items():
                yield judged("refit", f"Model {row.id}: {title}", tally, may_differ=may_differ)

    @property
    def _changed_versions(self) -> set[str]:
        stored = self.run.versions or {}
        return {name for name, now in library_versions().items() if stored.get(name) != now}

    def _compare_search(
        self, row: SearchRow, record: SearchRecord, may_differ: bool
    ) -> ReplayCheck:
        with self.db.transaction() as session:
            stored = read_evaluations(session, row.id, len(row.summary["features"]))
        count, differences = compare_evaluations(stored, record.result.evaluations)
        summary = summarise(record).model_dump(mode="json") | {"chosen": record.chosen}
        _, more = compare_figures(row.summary | {"chosen": row.chosen}, summary)
        whose = f"the gate of model {row.model_id}" if row.model_id else "the classifier"
        title = f"Search {row.id}, for {whose}, at {record.bins} bins: evaluations"
        return judged("search", title, (count, [*differences, *more]), may_differ=may_differ)

    def _decisions(self, row: ModelRow) -> pd.DataFrame:
        with self.db.transaction() as session:
            return stored_decisions(session, row)
