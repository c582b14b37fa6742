"""Every route limits its body, and JSON's nesting, before it parses either."""

import io
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.errors import LimitError
from demur.files.records import from_frame
from demur.nesting import MAX_DEPTH, Outline
from demur.settings import Settings
from tests.support.site import api_client, page_client
from tests.support.world import marked, routes

DEEP = "[" * 2000 + "]" * 2000
TOO_DEEP = "past the limit of 32 levels"
INPUTS = dict.fromkeys(("x0", "x1", "x2", "x3"), 0.5)

TEXT = st.text('[]{},"\\ é', max_size=6)
DOCUMENTS = st.recursive(
    st.none() | TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=12
)


def marks(value):
    """The commas and brackets of a value, counted from the parsed value."""
    if not isinstance(value, list | dict):
        return 0
    members = list(value.values()) if isinstance(value, dict) else value
    return 2 + max(len(members) - 1, 0) + sum(map(marks, members))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(DOCUMENTS, min_size=1, max_size=4), st.integers(1, 9))
def test_an_outline_agrees_with_the_parser_however_the_text_is_cut(cases, size):
    text, outline = json.dumps({"cases": cases}, ensure_ascii=False).encode(), Outline("It")
    for start in range(0, len(text), size):
        outline.read(text[start : start + size])

    sizes = list(map(marks, cases))
    sizes[0] += 2
    sizes[-1] += 2
    assert (outline.items, outline.largest_item) == (len(cases), max(sizes))


def test_the_limit_on_nesting_is_exact():
    Outline("It").read(b"[" * MAX_DEPTH)
    with pytest.raises(LimitError, match=TOO_DEEP):
        Outline("It").read(b"[" * (MAX_DEPTH + 1))


def limited(world, **limits):
    world.db.settings = world.db.settings.model_copy(update=limits)
    return api_client(world.app, world.callers["administrator"])


def test_every_route_that_reads_json_refuses_it_too_deep_or_too_large(world):
    api = limited(world, max_body_bytes=5000, max_batch_bytes=9000)
    described = api.get("/api/v1/openapi.json").json["paths"].values()
    bodies = [o["requestBody"] for path in described for o in path.values() if "requestBody" in o]
    readers = []
    for route in routes(world.app):
        if route.is_api and route.method not in ("GET", "DELETE"):
            deep = api.open(route.address, method=route.method, data=f'{{"a": {DEEP}}}')
            assert deep.status_code < 500, route
            if TOO_DEEP in deep.text:
                large = api.open(route.address, method=route.method, data=" " * 9001)
                setting = "BATCH" if route.endpoint in marked(world.app, "batch_of") else "BODY"
                assert (deep.status_code, large.status_code) == (422, 413), route
                assert f"DEMUR_MAX_{setting}_BYTES" in large.text, route
                readers.append(route.endpoint)

    assert len(readers) == sum("application/json" in body["content"] for body in bodies)
    assert api.post("/api/v1/teams", data="{}".encode("utf-16")).status_code == 415


def test_every_form_and_file_has_its_limit(world):
    api = limited(world, max_body_bytes=5000, max_batch_bytes=9000, max_file_bytes=9000)
    pages = page_client(world.app, world.callers["administrator"])
    posts = [route for route in routes(world.app) if route.method == "POST"]
    files = marked(world.app, "takes_file")
    assert len(files & {route.endpoint for route in posts}) == len(files) > 5

    for route in posts:
        if route.endpoint in files:
            file = {"file": (io.BytesIO(b"x" * 2**21), "large.csv")}
            refused = (api if route.is_api else pages).post(route.address, data=file)
            assert "DEMUR_MAX_FILE_BYTES" in refused.text, route
        if not route.is_api:
            refused = pages.post(route.address, data={"name": "x" * 5000})
            assert (refused.status_code, "DEMUR_MAX_BODY_BYTES" in refused.text) == (413, True)


def test_a_full_batch_passes_and_a_longer_one_is_refused_unparsed(world):
    api = limited(world, max_cases=3, max_labels=3, max_columns=4, max_body_bytes=100)
    path = "/api/v1/deployments/1"
    cases = [{"id": f'"[,{n}', "inputs": INPUTS, "stream": "s", "time": None} for n in range(3)]
    labels = [{"id": case["id"], "label": "=1+1"} for case in cases]

    for route, things, items in (("predictions", "cases", cases), ("labels", "labels", labels)):
        assert api.post(f"{path}/{route}", json={things: items}).status_code == 200
        cut_short = json.dumps({things: items})[:-2] + ", {"
        refused = api.post(f"{path}/{route}", data=cut_short)
        assert (refused.status_code, f"DEMUR_MAX_{things.upper()}" in refused.text) == (422, True)
    wide = api.post(f"{path}/predictions", data='{"cases": [[' + "0," * 50)
    assert "DEMUR_MAX_COLUMNS" in wide.text


def test_a_refusal_names_only_the_first_faults(api):
    message = api.post("/api/v1/people", json={"name": "a", "team_ids": ["x"] * 500}).json[
        "message"
    ]

    assert (message.count("team_ids"), message.endswith("And 490 more.")) == (10, True)


def test_a_file_or_a_cell_that_nests_too_deeply_is_refused_by_the_limit(api):
    lines = f'{{"x": "{DEEP}", "label": "a"}}\n{{"x": {DEEP}, "label": "b"}}\n'
    upload = api.post("/api/v1/uploads", data={"file": (io.BytesIO(lines.encode()), "deep.jsonl")})
    assert f"Line 2 nests lists and objects {TOO_DEEP}" in upload.json["problem"]

    cell = []
    for _ in range(100_000):
        cell = [cell]
    frame = pd.DataFrame({"x": [{"deep": cell}]})
    with pytest.raises(LimitError, match="too deeply"):
        from_frame(frame, Settings())


def test_a_body_of_the_wrong_form_is_refused_with_its_cause(api):
    broken = api.post("/api/v1/teams", data='{"name": "A",}', content_type="application/json")
    bare = api.post("/api/v1/uploads", data=b"a,b\n" * 10**6, content_type="text/csv")

    assert broken.status_code == 400
    assert "not valid JSON" in broken.json["message"]
    assert "line 1 column" in broken.json["message"]
    assert bare.status_code == 422
    assert "curl -F file=@FILE" in bare.json["message"]
