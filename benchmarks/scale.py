"""How storing, long tables and shared searches scale.

./run python -m benchmarks.scale [copy] [tumour] [workers] [rows]
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from sklearn.datasets import load_breast_cancer

from benchmarks.baselines import gate_scores
from benchmarks.scratch import NO_MLFLOW, clouds, scratch_installation, submit, succeeded, wait_for
from benchmarks.timing import Figure, report, seconds, side_by_side
from demur.accounts.caller import Caller
from demur.method.monitor import Monitor
from demur.method.search.problems import GateProblem
from demur.method.search.result import SearchRecord
from demur.method.search.run import search
from demur.processes import Supervisor
from demur.runs.runs import RunSummary, get_run_summary
from demur.runs.searches import add_search, list_searches
from demur.runs.splits import get_split
from demur.store.database import driver_connection

SHARED = {"search": "exhaustive", "keep_best": True, "gate": "threshold", "bins": [16]}


def copy(admin: Caller) -> Iterator[Figure]:
    """A whole search stored, against a COPY of the same rows from bytes that are ready made."""
    rng = np.random.default_rng(0)
    wrong = rng.random(2000) < 0.3
    terms = rng.integers(-300, 300, (16, 2000), dtype=np.int16)
    problem = GateProblem(terms, np.zeros(2000, np.int32), wrong, np.where(wrong, 0.85, -0.65))
    run_id = submit(admin, clouds(100, 2, 2), "any", gate="none")

    def demur() -> float:
        record = SearchRecord(
            "gate", tuple("ABCDEFGHIJKLMNOP"), 16, {}, search(problem, "exhaustive"), True
        )

        def store() -> None:
            with admin.db.transaction() as session:
                add_search(session, run_id, None, record)

        return seconds(store)

    def plain() -> float:
        # It takes the next search's id, so that both sides add to the end of the index.
        rows = (
            "COPY (SELECT score, (SELECT nextval('searches_id_seq')), position, tp, fn, fp, tn, "
            "size, subset FROM evaluations WHERE search_id = 1 ORDER BY position) "
            "TO STDOUT (FORMAT binary)"
        )
        with (
            admin.db.transaction() as session,
            driver_connection(session).cursor().copy(rows) as out,
        ):
            ready = b"".join(out)

        def store() -> None:
            with admin.db.transaction() as session:
                cursor = driver_connection(session).cursor()
                with cursor.copy("COPY evaluations FROM STDIN (FORMAT binary)") as into:
                    into.write(ready)

        return seconds(store)

    ours, theirs = np.min([(demur(), plain()) for _ in range(40)], axis=0)
    detail = f"{ours * 1000:.0f} ms against {theirs * 1000:.0f} ms"
    yield Figure("Storing 65,535 evaluations, over COPY", ours / theirs, 1.5, detail, at_most=True)


def tumour(admin: Caller) -> Iterator[Figure]:
    """The paper's largest search as a whole run on a worker, against NumPy's bare search."""
    table = load_breast_cancer(as_frame=True).frame.rename(columns={"target": "label"})
    spec, shown = SHARED | {"protocol": "paper"}, set()

    def finished() -> bool:
        shown.add((run := get_run_summary(admin, run_id)).progress)
        return run.finished

    with ExitStack() as stack:
        worker = _start_worker(stack, admin)
        succeeded(admin, submit(admin, table.iloc[:, 2:], "warm-up", **spec))
        run_id = submit(admin, table, "tumour", **spec)
        wait_for(finished)
        run, peak = succeeded(admin, run_id), _peak_gigabytes(worker)
    ours, rows = _duration(run), get_split(admin, run.split_id).roles["test"]
    subsets = list_searches(admin, run_id)[0].evaluated
    # The baseline's time depends on the table's size alone.
    terms, part = np.random.default_rng(0).integers(-256, 256, (30, rows)), 2**22
    alike = GateProblem(terms, np.zeros(rows, int), np.ones(rows, bool), np.ones(rows))
    [theirs] = side_by_side(lambda: gate_scores(alike, Monitor().threads, part), rounds=3)
    theirs *= subsets / part
    detail = f"{subsets:,} subsets on {rows} rows: {ours:.1f} s against {theirs:.0f} s"
    yield Figure("The tumour search, × NumPy", theirs / ours, 15, detail)
    yield Figure("Steps of progress seen", sum(0 < (share or 0) < 1 for share in shown), 2)
    yield Figure("The worker's peak memory, GB", peak, 1, at_most=True)


def workers(admin: Caller) -> Iterator[Figure]:
    """One search on one worker, then on two, which share nothing but the database's URL."""
    table, times, results = clouds(2400, 30, 2), [], []
    with ExitStack() as stack:
        for hosts in (1, 2):
            _start_worker(stack, admin, DEMUR_THREADS="1")
            succeeded(admin, submit(admin, clouds(2400, 27, 2), "warm-up", **SHARED))
            run_id = submit(admin, table, f"on {hosts}", **SHARED)
            times.append(_duration(succeeded(admin, run_id)))
            found = list_searches(admin, run_id)[0]
            results.append((found.selected, found.best_by_size, found.distribution))
    np.testing.assert_equal(*results)
    detail = f"2^30 subsets: {times[0]:.1f} s, then {times[1]:.1f} s"
    yield Figure("Two one-thread workers, over one", times[0] / times[1], 1.7, detail)


def rows(admin: Caller) -> Iterator[Figure]:
    """A default run, from its worker's claim to its stored result."""
    with ExitStack() as stack:
        worker = _start_worker(stack, admin)
        sizes = (2_000, 100_000, 1_000_000)  # The first compiles the kernels.
        runs = [succeeded(admin, submit(admin, clouds(size, 16, 10), str(size))) for size in sizes]
        small, large = map(_duration, runs[1:])
        peak = _peak_gigabytes(worker)
    detail = f"16 features, 10 classes: {large:.1f} s against {small:.1f} s"
    yield Figure("A million rows, over 100,000", large / small, 12, detail, at_most=True)
    yield Figure("The worker's peak memory, GB", peak, 4, at_most=True)


def _start_worker(stack: ExitStack, admin: Caller, **variables: str) -> int:
    """A worker with an empty home of its own. Returns its process id."""
    own = {"DEMUR_HOME": stack.enter_context(TemporaryDirectory()), "DEMUR_LOG_LEVEL": "error"}
    supervisor = Supervisor(NO_MLFLOW | own | {"DEMUR_DATABASE_URL": admin.db.url} | variables)
    stack.enter_context(supervisor).start("demur_workers")
    return supervisor.children[0].process.pid


def _duration(run: RunSummary) -> float:
    return (run.finished_at - run.started_at).total_seconds()


def _peak_gigabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


PARTS = {"copy": copy, "tumour": tumour, "workers": workers, "rows": rows}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    with scratch_installation() as admin:
        figures = [figure for name in parts or PARTS for figure in PARTS[name](admin)]
    sys.exit(report("Scale", figures))


if __name__ == "__main__":
    main()
