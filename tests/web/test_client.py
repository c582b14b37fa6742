import numpy as np
import pytest

from demur import Client, Money, Utilities, evaluate
from demur.errors import ConflictError, ForbiddenError, InputError, NotFoundError
from tests.experiment.tables import probabilities
from tests.support.data import blobs, work
from tests.support.site import token_for
from tests.support.world import PRIVATE

UTILITIES = Utilities(tp=1, fn=0.6, fp=0, tn=0.9)


@pytest.fixture
def client(site, admin):
    with Client(site, token_for(admin)) as found:
        yield found


def test_a_notebook_goes_from_a_dataframe_to_a_realised_gain(client, db):
    def table(rows, seed):
        frame = blobs(rows, classes=(1, 2, 3), seed=seed)
        return frame.assign(x0=frame["x0"].mask(frame.index % 7 == 0), big=frame["x1"] > 0)

    dataset = client.upload(table(400, 0), "trees", label="label", categorical="big")
    queued = client.submit(dataset, UTILITIES, gate="threshold", bins=np.array([8]))
    with pytest.raises(TimeoutError, match="still queued"):
        client.wait(queued, timeout=0)
    work(db)
    client.deploy(client.wait(queued)["models"][0], "trees? yes")

    assert client.download("/models/1/cases.csv").startswith(b"row,actual,")

    cases = table(90, 1).assign(id=[f"{n:03}" for n in range(90)]).set_index(np.arange(90) + 5)
    answers = client.predict("trees? yes", cases.drop(columns="label"), batch_size=40)
    receipt = client.label(
        "trees? yes", dict(zip(cases["id"], cases["label"], strict=True)) | {"x": 1}
    )
    work(db)

    assert answers["id"].equals(cases["id"])
    assert answers["answer"].isna().equals(answers["rejected"])
    assert (receipt["new"], receipt["unknown"]) == (90, ["x"])
    gains = np.where(answers["predicted"] == cases["label"].astype(str), -0.4, 0.9)
    realised = client.status("trees? yes")["net_gain"]["realised"]
    assert realised == pytest.approx((gains * answers["rejected"]).mean())
    assert realised > 0

    faulty = cases.head(3).assign(x1=[*cases["x1"][:2], "oops"], x2=[*cases["x2"][:2], "oops"])
    with pytest.raises(InputError, match=r"'oops' in row 1,.* after the first 2, which were"):
        client.predict("trees? yes", faulty.drop(columns="label"), batch_size=2)
    with pytest.raises(InputError, match="no column 'when'"):
        client.predict("trees? yes", cases, time="when")
    with pytest.raises(InputError, match="batch_size is -1"):
        client.predict("trees? yes", cases, batch_size=-1)


def test_refusals_are_raised_with_the_servers_message(client, site):
    with pytest.raises(InputError, match="colour"):
        client.upload(blobs(), "trees", label="colour")
    with pytest.raises(NotFoundError, match="no run 9"):
        client.wait(9)
    with pytest.raises(ForbiddenError, match="valid API token"):
        Client(site, "a guess").wait(9)

    with pytest.raises(NotFoundError, match="no model 9"):
        client.download("/models/9/file")
    with pytest.raises(InputError, match="a record or its id, not 'trees'"):
        client.submit("trees", UTILITIES)

    dataset = client.upload(blobs(), "trees", ignore=blobs().columns[:1])
    run = client.submit(dataset, UTILITIES, second_level=UTILITIES, seed=np.int64(3))
    assert (run["spec"]["second_level"], run["spec"]["seed"]) == (str(UTILITIES), 3)
    client.request("POST", f"/runs/{run['id']}/cancel")
    with pytest.raises(ConflictError, match="cancelled"):
        client.wait(run)


@pytest.mark.slow
def test_the_reference_loads_from_the_package_alone(page, site):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto("/api/docs")
    page.get_by_text("Runs", exact=True).click()
    page.get_by_text("/api/v1/runs/{run_id}", exact=True).click()

    page.get_by_role("button", name="Try it out").wait_for()
    assert [url for url in requested if not url.startswith((site, "data:"))] == []


def test_a_notebook_can_send_the_logits_that_its_model_was_fitted_on(client, db):
    table = probabilities().frame.assign(id=lambda frame: frame.index)
    outputs = table.filter(like="p_")
    logits = table.assign(**np.log(outputs) + 3)
    queued = client.submit(
        client.upload(logits, "outputs", scale="logits"), UTILITIES, gate="threshold"
    )
    work(db)
    model = client.wait(queued)["models"][0]
    for name in ("logits", "plain"):
        client.deploy(model, name)

    with pytest.raises(InputError, match='"scale" option to logits'):
        client.predict("logits", logits, scale="probabilities")
    scores = client.predict("logits", logits)["score"]
    assert scores.tolist() == pytest.approx(client.predict("plain", table)["score"].tolist())


@pytest.fixture
def working(db, monkeypatch):
    """While the client waits, the jobs get done."""
    monkeypatch.setattr("demur.client.sleep", lambda _: work(db))


@pytest.mark.usefixtures("working")
def test_a_dataframe_is_run_and_swept_and_the_runs_come_back_as_one(client):
    table = blobs(200).rename(columns={"label": "tree"})
    run = client.run(table, name=PRIVATE, label="tree", classifier="logistic", gate="threshold")
    options = {"classifier": "naive-bayes", "bins": [[4], [8, 16]], "gate": ["none", "threshold"]}
    sweep = client.sweep(
        table, Money(mistake=9, review=2), name=PRIVATE, label="tree", seeds=2, **options
    )
    runs, swept, board = client.runs(), client.runs(sweep), sweep.leaderboard

    assert (len(runs), len(swept), runs.index[-1]) == (9, 8, run["id"])
    assert runs.loc[run["id"], ["classifier", "delivered"]].tolist() == [
        "logistic",
        run["delivered"],
    ]
    means = swept.groupby(["bins", "gate"])["delivered"].mean().to_dict()
    assert board.set_index(["bins", "gate"])["delivered"].to_dict() == pytest.approx(means)
    assert board.loc[board["winner"], "setting"].tolist() == [sweep["winner"]["setting"]]
    assert client.runs(status="failed").empty
    assert client.request("GET", "/datasets")["total"] == 1

    for drawn, shown in (
        (run._repr_html_(), f"{run['delivered']:.3f} ("),
        (sweep._repr_html_(), f"{sweep['winner']['cost']['value']:.2f} ("),
    ):
        assert shown in drawn
        assert PRIVATE not in drawn
    assert client.deploy(sweep, "best")["versions"][0]["model_id"] == sweep["winner"]["model_id"]
    assert client.deploy(run, "plain")["versions"][0]["run_id"] == run["id"]


def test_a_sweep_that_is_not_waited_for_can_be_cancelled_and_names_no_model(client):
    dataset = client.upload(blobs(), "trees")
    sweep = client.sweep(dataset, seeds=np.int64(2), wait=False, gate=np.array(["none", "bayes"]))
    assert "Its status is queued" in sweep._repr_html_()
    assert sweep.leaderboard.empty
    with pytest.raises(InputError, match="names no model"):
        client.deploy(sweep, "trees")
    assert client.cancel(sweep)["status"] == "cancelled"
    with pytest.raises(ConflictError, match="Sweep 1: cancelled"):
        client.wait(sweep)
    assert client.get_sweep(1)["status"] == "cancelled"
    with pytest.raises(InputError, match="record of something else"):
        client.runs(dataset)
    with pytest.warns(UserWarning, match="leaves out group column nope"):
        client.sweep(dataset, group_column=[None, "nope"], wait=False)
    with pytest.raises(InputError, match="takes no 'label'"):
        client.run(dataset, label="x0")


def test_an_evaluation_draws_itself():
    report = evaluate(blobs(200, classes=(PRIVATE, "elm")), classifier="logistic", gate="threshold")
    assert f"{report['delivered']['held_out']:.3f} (" in report._repr_html_()
    assert "<script>" not in report._repr_html_()
