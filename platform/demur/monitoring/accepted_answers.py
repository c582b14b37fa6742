"""Reading the live version's accepted answers and their labels, to test for a rise in errors."""

from datetime import timedelta
from functools import cache, cached_property

import numpy as np
import pandas as pd
from sqlalchemy import ARRAY, BigInteger, ColumnElement, func, literal, select

from demur.method.arrays import Integers
from demur.method.bands import BANDS
from demur.method.error_watch import (
    Answers,
    Checks,
    Source,
    rise_in_checks,
    rise_in_others,
    shows_recovery,
)
from demur.method.tallies import Basis, of_decision
from demur.monitoring.scopes import Scope
from demur.monitoring.troubles import Watched
from demur.serving.tables import IS_SPOT_CHECK, OutcomeRow, PredictionRow
from demur.serving.tallies import Counting, judged

_LATEST_CHECKS = 2000
_LATEST_OTHERS = 5000
_NO_END = 2**63 - 1
_LABEL = judged(OutcomeRow.label)


class AcceptedAnswers:
    def __init__(self, now: Watched, allowed: float) -> None:
        self.now, self.allowed = now, allowed
        # Every group is tested on the same cases.
        self._returned_checks = cache(self._read_returned_checks)
        self._labelled_others = cache(self._read_labelled_others)
        self._checks = cache(self._read_checks)

    def rise(
        self, scope: Scope, strictness: float, end: int = _NO_END
    ) -> tuple[Source, pd.DataFrame] | None:
        """The rise that stands at the case `end`, with the cases that were read since it began.

        Looking back, labels that passed for random then are still taken to be so.
        """
        share, looks_back = self.now.deployment.spot_share, end != _NO_END
        strictness *= scope.strictness
        if self._basis == Basis.SPOT_CHECKS:
            own = scope.holds(cases := self._returned_checks(end))
            checks = Checks._make(part[own] for part in self._checks(end))
            if rise := rise_in_checks(checks, self.allowed, share, strictness):
                return rise.source, cases[own].iloc[rise.rows]
        cases, likely = self._labelled_others(end), self._basis == Basis.OTHER_LABELS or looks_back
        at_random = True if share == 0 else None if likely else False
        answers = self._answers(cases := cases[scope.holds(cases)])
        rise = rise_in_others(answers, self.allowed, at_random=at_random, strictness=strictness)
        return rise and (rise.source, cases.iloc[rise.rows])

    def have_recovered(self, scope: Scope, last_case: int, source: Source) -> bool:
        """Whether later answers show that a rise has passed. A lack of labels shows nothing.

        Complaints alone can show it once they are overdue, if they were what showed the rise.
        """
        known = [
            cases[cases["labelled"].eq(True)]
            for cases in (self._returned_checks(_NO_END), self._labelled_others(_NO_END))
        ]
        if source == "known errors":
            known.append(self._labelled_others(self._newest_due()))
        later = (cases[scope.holds(cases) & (cases["id"] > last_case)] for cases in known)
        return any(shows_recovery(cases["wrong"].to_numpy(bool), self.allowed) for cases in later)

    @cached_property
    def _counting(self) -> Counting:
        return Counting.of(self.now.session, self.now.deployment)

    @cached_property
    def _basis(self) -> Basis:
        accepted = of_decision(self._counting.tallies(self.now.session), rejected=False)
        own = accepted[accepted["version"] == self.now.deployment.version]
        return Basis(own["basis"].max(initial=0))

    def _read_returned_checks(self, end: int) -> pd.DataFrame:
        """Up to the newest that has a label, since labels come late."""
        returned = select().where(IS_SPOT_CHECK, _LABEL.is_not(None), PredictionRow.id <= end)
        newest = max(self.now.latest(1, returned)["id"], default=0)
        return self._latest(_LATEST_CHECKS, IS_SPOT_CHECK, int(newest))

    def _read_labelled_others(self, end: int) -> pd.DataFrame:
        """Up to the newest that has a label, which the index of outcomes finds."""
        newest = 0
        for outcome in ("tp", "fp"):
            ids = select(OutcomeRow.prediction_id.label("id"))
            ids = ids.filter_by(deployment_id=self.now.deployment.id, outcome=outcome)
            ids = ids.where(OutcomeRow.prediction_id <= end)
            some = ids.order_by(OutcomeRow.prediction_id.desc()).limit(_LATEST_OTHERS).subquery()
            kind = select(~IS_SPOT_CHECK).where(PredictionRow.id == some.c.id).scalar_subquery()
            first = select(some.c.id).where(kind).order_by(some.c.id.desc()).limit(1)
            newest = max(newest, self.now.session.scalar(first) or 0)
        return self._latest(_LATEST_OTHERS, ~IS_SPOT_CHECK, newest)

    def _newest_due(self) -> int:
        now, row = self.now, PredictionRow
        due = select(row.id).filter_by(deployment_id=now.deployment.id)
        due = due.where(row.created_at < now.now - timedelta(days=now.settings.label_days))
        return now.session.scalar(due.order_by(row.created_at.desc(), row.id.desc()).limit(1)) or 0

    def _latest(self, most: int, which: ColumnElement[bool], newest: int) -> pd.DataFrame:
        row = PredictionRow
        query = select(
            _LABEL.is_not(None).label("labelled"),
            func.coalesce(row.answer != _LABEL, False).label("wrong"),
            self._counting.band.label("band"),
            row.spot_chance,
            row.other_upstream,
        )
        accepted = ~row.rejected, row.answer.is_not(None)
        return self.now.latest(most, query.where(*accepted, which, row.id <= newest))

    def _answers(self, cases: pd.DataFrame) -> Answers:
        bands = self._counting.bands.get(self.now.deployment.version)
        likely_wrong = np.array(bands.error.by_band if bands else [1.0] * BANDS)
        labelled, wrong = (cases[name].to_numpy(bool) for name in ("labelled", "wrong"))
        return Answers(labelled, wrong, likely_wrong[cases["band"].to_numpy(int)])

    def _read_checks(self, end: int) -> Checks:
        labelled, wrong, _ = self._answers(cases := self._returned_checks(end))
        others = 1 / cases["spot_chance"].to_numpy(float) - 1
        others[:1] = 0
        ids = cases["id"].tolist()
        return Checks(labelled, wrong, others, self._between(ids, "tp"), self._between(ids, "fp"))

    def _between(self, ids: list[int], outcome: str) -> Integers:
        """How many cases with this outcome lie between each of these cases and the one before."""
        counts, case = np.zeros(len(ids), np.int64), OutcomeRow.prediction_id
        if ids:
            edges = literal(ids, ARRAY(BigInteger))
            place = func.width_bucket(case, edges).label("place")
            query = select(place, func.count()).group_by("place")
            query = query.where(
                OutcomeRow.deployment_id == self.now.deployment.id,
                OutcomeRow.outcome == outcome,
                case.between(ids[0], ids[-1]),
                case != func.all(edges),
            )
            for at, count in self.now.session.execute(query):
                counts[at] = count
        return counts
