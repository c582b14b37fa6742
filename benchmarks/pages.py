"""Page times with much stored, against the same pages with a hundredth of it.

    ./run python -m benchmarks.pages

Each run brings 5,000 evaluations, a dataset, a split, a profile and a deployment, and 100
predictions for the first deployment. That takes 8 GB of disk in all.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click
from flask.testing import FlaskClient
from sqlalchemy import event, text

from benchmarks.scratch import clouds, scratch_installation, submit
from benchmarks.timing import Figure, report, side_by_side
from demur.accounts.caller import Caller
from demur.accounts.people import issue_link
from demur.catalogue.requests import Listing
from demur.logs import configure_logging
from demur.runs.runs import list_runs
from demur.serving.deployments import deploy
from demur.serving.labels import label
from demur.serving.predictions import predict_table
from demur.serving.requests import CaseFileSpec, DeploymentSpec
from demur.settings import Settings
from demur.store.rows import Base
from demur_web.app import create_app
from demur_workers.worker import drain
from tests.support.site import follow_link

RUNS = 10_000
PAGES = [
    "/",
    "/runs",
    "/runs?sort=-delivered",
    "/runs?sort=-net_gain",
    "/runs?q=run+1",
    "/experiments",
    "/experiments/new",
    "/experiments/new?dataset_id=1",
    "/models",
    "/models?sort=-delivered",
    "/datasets",
    "/splits",
    "/profiles",
    "/audit",
    "/audit?action=succeeded",
    "/audit?q=run",
    "/audit?q=stream",
    "/audit?q=nowhere",
    "/datasets/1",
    "/profiles/1",
    "/splits/1",
    "/models/1",
    "/queue",
    "/compare/charts/gains?profile=1",
    "/runs/1",
    "/searches/2",
    "/compare?run=1&run=50&run=100",
    "/compare?profile=1",
    "/runs/1/matrix",
    "/searches/2/reranking?profile_id=1",
    "/deployments",
    "/deployments/1",
    "/deployments/1/alerts",
    "/deployments/1/shadow",
    "/deployments/1/charts/error",
    "/deployments/1/charts/gain",
    "/deployments/1/predictions",
    "/deployments/1/labels",
    "/deployments/1/review",
    "/review",
    "/deployments/1/timeline",
]


def fill(admin: Caller, runs: int) -> None:
    """One real run and deployment, then copies of their rows. The copies' seals are not true."""
    submit(admin, clouds(1000, 6, 4), "run 1", gate="bayes", gate_bins=8, bins=[8])
    drain(admin.db, ["compute"])
    deploy(admin, DeploymentSpec(model_id=1, name="stream"))
    cases = clouds(100, 6, 4, seed=1).assign(id=[f"case {n}" for n in range(100)])
    predict_table(admin, 1, cases, CaseFileSpec())
    label(admin, 1, zip(cases["id"][::10], cases["label"][::10], strict=True))

    def copy(table: str, where: str = "id = 1", **changed: str) -> None:
        names = [c.name for c in Base.metadata.tables[table].c if c.name != "id" or "id" in changed]
        values = ", ".join(changed.get(name, name) for name in names)
        source = f"generate_series(2, {runs}) AS n, {table} WHERE {where} ORDER BY n"
        execute(f"INSERT INTO {table} ({', '.join(names)}) SELECT {values} FROM {source}")

    def execute(statement: str) -> None:
        with admin.db.transaction() as session:
            session.execute(text(statement))

    named = {"name": "'run ' || n"}
    for table in ("datasets", "profiles", "deployments", "experiments"):
        copy(table, **named)
    copy("splits", **named, dataset_id="n")
    copy("deployment_versions", deployment_id="n")
    copy("runs", **named, experiment_id="n", net_gain="random()")
    copy("models", **named, run_id="n", net_gain="random()")
    copy("valuations", run_id="n", delivered="random()", net_gain="random()")
    copy("searches", "id = 2", run_id="n", model_id="n", stored="5000")
    copy("audit_events", "id BETWEEN 6 AND 8", id="1000 + 3 * n + id", subject_id="n")
    execute(f"""
        INSERT INTO evaluations SELECT random(), 1 + n, i, i, i, i, i, 8, int2send(i::smallint)
        FROM generate_series(2, {runs}) AS n, LATERAL generate_series(0 * n, 4999) AS i
    """)
    a_month = "created_at - n % 30 * interval '1 day'"
    flags = {"spot_check": "NOT rejected AND (n + id) % 50 = 0", "created_at": a_month}
    copy("predictions", "id <= 100", case_id="case_id || '/' || n", **flags)
    execute("""
        INSERT INTO labels (deployment_id, prediction_id, author_id, label)
        SELECT 1, id, 1, 'c' || id / 10 % 4 FROM predictions
        WHERE id > 100 AND (id % 10 = 0 OR spot_check)
    """)
    for log in ("predictions", "labels"):
        execute(f"INSERT INTO backlog SELECT 1, '{log}', id FROM {log} ON CONFLICT DO NOTHING")
    execute("ANALYZE")
    drain(admin.db, ["upkeep"])
    with admin.db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text("VACUUM ANALYZE"))


class Site:
    """An installation's pages, signed in, and the number of queries that the latest one made."""

    def __init__(self, admin: Caller) -> None:
        self.client: FlaskClient = create_app(admin.db).test_client()
        follow_link(self.client, f"/sign-in/{issue_link(admin, admin.user_id)}")
        self.queries = 0
        event.listen(admin.db.engine, "before_cursor_execute", self._count)

    def get(self, path: str) -> None:
        self.queries = 0
        if (status := self.client.get(path, follow_redirects=True).status_code) != 200:
            raise RuntimeError(f"{path} answered {status}.")

    def _count(self, *_: object) -> None:
        self.queries += 1


def measure(small: Site, large: Site) -> Iterator[Figure]:
    for path in PAGES:
        slow, fast = side_by_side(partial(large.get, path), partial(small.get, path), rounds=15)
        detail = f"{slow * 1000:.0f} and {fast * 1000:.0f} ms, {large.queries} queries"
        yield Figure(path, slow / fast, 2, detail, at_most=True)
        if large.queries != small.queries:
            yield Figure(f"{path}: queries", large.queries, small.queries, at_most=True)


@click.command(help=__doc__)
@click.option(
    "--keep", type=Path, help="A folder to keep the two databases in, and reuse them from."
)
def main(keep: Path | None) -> None:
    configure_logging(Settings(log_level="warning"))
    with ExitStack() as stack:
        sites = []
        for runs in (RUNS // 100, RUNS):
            admin = stack.enter_context(scratch_installation(keep and keep / str(runs)))
            if not list_runs(admin, Listing()).total:
                fill(admin, runs)
            sites.append(site := Site(admin))
            for path in PAGES:
                site.get(path)
        figures = list(measure(*sites))
    sys.exit(report(f"Pages with {RUNS:,} runs, over those with {RUNS // 100:,}", figures))


if __name__ == "__main__":
    main()
