"""A saved model through `recbole-ext recommend` and over HTTP."""

import io
import re
import shlex
import signal
import sys
from pathlib import Path

import httpx
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from recbole_ext import Recommender, cli
from recbole_ext.serving import bulk, http
from tests.helpers import ROOT, run, shop_events, start_python, write_events


def recommend(capfd, *arguments):
    status = cli.main(["recommend", *map(str, arguments)])
    return status, *capfd.readouterr()


@pytest.mark.parametrize("out", [None, "new/top.csv", "top.parquet"])
def test_every_user_is_written_chunk_by_chunk(served, capfd, monkeypatch, out):
    monkeypatch.setattr(bulk, "_ROWS_AT_ONCE", 20)
    _, printed, _ = recommend(
        capfd, served.folder, "--all", "-k", 3, *(["--out", out] if out else [])
    )
    read = pd.read_parquet if out == "top.parquet" else pd.read_csv
    recommender = Recommender.load(served.folder)
    expected = recommender.recommend(recommender.users, 3)
    pd.testing.assert_frame_equal(
        read(out or io.StringIO(printed)), expected, check_dtype=False, atol=1e-5
    )
    assert len(expected) == 3 * served.events.user_id.nunique()


@pytest.mark.parametrize(
    "text",
    ["u1\nu2\nnew", "\ufeffUser ID\r\nu1\r\n\r\n u2 \r\nnew\r\n", 'user_id;\n"u1";\nu2;\n;\nnew;'],
)
def test_a_file_of_users_is_read_as_people_save_it(served, capfd, text):
    Path("users.txt").write_bytes(text.encode())
    from_file = recommend(capfd, served.folder, "--users-file", "users.txt")
    assert from_file == recommend(capfd, served.folder, "--users", "u1, u2,new")
    assert "given popular items: 1" in from_file[2]


def test_a_failure_leaves_the_old_file(served, capfd):
    Path("top.csv").write_text("old")
    Path("users.txt").write_text("u1\nu2,i5\n")
    for arguments in ["--users=u1,new", "--unknown=error"], ["--users-file=users.txt"], []:
        status, _, errors = recommend(capfd, served.folder, *arguments, "--out=top.csv")
        assert (status, Path("top.csv").read_text()) == (2, "old")
        assert re.search("'new'|line 2|--all", errors)


def test_ids_that_look_like_formulas_stay_text_in_csv(shop, capfd):
    write_events("shop", shop.replace({"u1": "=1+1", "u2": "-5", "i1": '@SUM(1,"2")'}))
    folder = run("OwnHistory")["run_folder"]
    Path("allow.txt").write_text('@SUM(1,"2")\n')
    arguments = folder, "--users==1+1,-5", "--allow-file=allow.txt", "--exclude=nothing"
    table = pd.read_csv(io.StringIO(recommend(capfd, *arguments)[1]), dtype=str)
    assert (table.user.tolist(), set(table.item)) == (["'=1+1", "-5"], {'\'@SUM(1,"2")'})
    recommend(capfd, *arguments, "--out=top.parquet")
    assert pd.read_parquet("top.parquet").user.tolist() == ["=1+1", "-5"]


@pytest.fixture
def client(served):
    return TestClient(http.make_app(Recommender.load(served.folder)))


@pytest.mark.filterwarnings("ignore::recbole_ext.UnknownItemsWarning")
@pytest.mark.parametrize(
    ("path", "method", "body"),
    [
        ("/recommend", "recommend", {"users": ["u1", 404], "k": 3, "exclude": "visited"}),
        (
            "/recommend",
            "recommend",
            {"history": [{"item": "i1", "behavior": "cart"}], "deny": ["x"]},
        ),
        ("/score", "score", {"user": "u1", "items": ["i1", "x"]}),
        ("/similar", "similar_items", {"items": ["i1", "i2"], "k": 2}),
    ],
)
def test_http_answers_as_python_does(served, client, path, method, body):
    expected = getattr(Recommender.load(served.folder), method)(**body)
    answer = http.Answer.model_validate(raw := client.post(path, json=body).json())
    pd.testing.assert_frame_equal(pd.DataFrame(raw["results"]), expected, check_dtype=False)
    assert answer.unknown_items == expected.attrs["unknown_items"]


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("/recommend", "{}", "users"),
        ("/recommend", '{"users": ["u1"], "k": 1001}', "k"),
        ("/recommend", '{"users": ["u1"], "k": NaN}', "k"),
        ("/recommend", '{"users": ["u1"], "top": 3}', "top"),
        ("/recommend", '{"users": ["\\ud800"]}', "users"),
        ("/recommend", '{"users": ["new"], "unknown": "error"}', "users"),
        ("/recommend", f'{{"users": {[1] * 101}}}', "users"),
        ("/recommend", f'{{"history": {[1] * 5001}}}', "history"),
        ("/recommend", '{"history": [{"item": "i1", "behavior": "like"}]}', "history"),
        ("/recommend", '{"history": [{"item": "i1", "behavior": "buy", "time": NaN}]}', "history"),
        ("/recommend", '{"users": [', "body"),
        ("/score", '{"user": "u1"}', "items"),
        ("/similar", '{"items": ["gone"]}', "items"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_request_gets_a_4xx_that_names_the_field(client, path, body, field):
    response = client.post(path, content=body, headers={"content-type": "application/json"})
    assert response.status_code == 422
    assert field in response.json()["detail"][0]["loc"]


def test_a_large_body_is_refused_even_without_a_length(client):
    chunks = iter([b" " * http.MAX_BODY_BYTES, b"{}"])
    assert client.post("/recommend", content=chunks).status_code == 413


def test_the_manuals_commands_lead_from_a_log_to_a_served_model():
    columns = {"user_id": "customer", "item_id": "sku", "behavior": "action", "timestamp": "when"}
    shop_events().rename(columns=columns).to_csv("events.csv", index=False)
    page = (ROOT / "docs/from-log-to-service.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).replace("\\\n", " ")
    commands = [shlex.split(line) for line in script.splitlines()]
    *earlier, serve = (words[1:] for words in commands if words[0] == "recbole-ext")
    assert [cli.main(arguments) for arguments in earlier] == [0] * len(earlier)
    (snippet,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(snippet, {})

    server = start_python("-m", "recbole_ext", *serve, "--port=0")
    try:
        address = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
        with httpx.Client(base_url=address, trust_env=False) as web:
            for words in (words for words in commands if words[0] == "curl"):
                path = words[1].removeprefix("http://127.0.0.1:8000")
                body = words[words.index("--json") + 1] if "--json" in words else None
                headers = {"content-type": "application/json"}
                answer = web.request("POST" if body else "GET", path, content=body, headers=headers)
                assert [row["popular"] for row in answer.json()["results"]] == [False] * 3
            assert web.get("/health").json()["model"] == "TSL_MBR"
            assert {"/score", "/similar"} < set(web.get("/openapi.json").json()["paths"])
            assert web.get("/health", headers={"host": "shop.example"}).status_code == 400
    finally:
        server.send_signal(signal.SIGINT if sys.platform != "win32" else signal.SIGTERM)
        assert "Traceback" not in server.communicate(timeout=30)[1]
