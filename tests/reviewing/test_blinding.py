"""Nothing tells the reviewer of a spot check what the model said."""

import pytest

from demur.serving.predictions import predict
from demur.serving.requests import CaseSpec
from tests.support.data import blobs, finished_run
from tests.support.reading_pages import words
from tests.support.serving import deployed
from tests.support.site import api_client, page_client

CLASSES = ["ash", "birch", "cedar"]
TELLING = {
    "Species": "unsure",
    "shadow_score": 0.8125,
    "old_system": "Birch",
    "second": {"birch": 0.8125, "other": 0.1875},
    "y_pred": 1,
}


def own_outputs():
    frame = blobs(features=2).rename(columns={"x1": "credit_score", "label": "species"})
    said = frame["species"].where(frame["x0"].abs() > 0.2, "ash")
    sure = 0.4 + 0.5 * frame["x0"].abs().clip(upper=1)
    scores = {f"q_{name}": sure.where(said == name, (1 - sure) / 2) for name in CLASSES}
    return frame.assign(**scores)


@pytest.mark.parametrize("own_model", [True, False])
def test_a_spot_check_shows_its_inputs_and_no_output(app, admin, first, own_model):
    frame, scores = own_outputs(), {"q_ash": 0.015625, "q_birch": 0.96875, "q_cedar": 0.015625}
    run = finished_run(admin, frame, name="own", gate="threshold", folds=3)
    deployed(admin, run.models[0], "own", spot_checks=1)
    if not own_model:  # Callers still send the scores, which this version does not read.
        run = finished_run(admin, frame.drop(columns=list(scores)), name="bare", folds=3)
        deployed(admin, run.models[0], "own", allow_incompatible=True)
    shown = {"x0": 3.5, "credit_score": 0.25, "note": "Leaves are serrated", "visits": 1}
    shown["response"] = "It looks like a young tree."
    sent = predict(admin, "own", CaseSpec(id="s", inputs=shown | scores | TELLING))
    assert sent.spot_check

    api, queue = api_client(app, first), "/api/v1/deployments/own/reviews"
    taken = api.post(f"{queue}/next").json
    case = taken["case"]
    assert (case["inputs"], taken["classes"]) == (shown, CLASSES)
    assert (case["predicted"], case["score"], case["reasons"]) == (None, None, [])
    assert {"shadow_score", "second", "y_pred"} <= set(case["hidden"])
    page = words(page_client(app, first).get("/deployments/2/review"))
    assert "Leaves are serrated" in page
    assert [page.lower().count(name) for name in CLASSES] == [2, 2, 2]  # Its key, and its column.
    assert "0.96875" not in page + words(page_client(app, admin).get("/deployments/2/labels"))

    given = api.post(f"{queue}/{case['prediction_id']}/answer", json={"label": "ash"}).json
    assert (given["label"], given["predicted"]) == ("ash", None)
    assert api.get(queue).json["last"]["predicted"] is None
