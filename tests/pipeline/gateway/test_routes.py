"""afterturn's own routes, jit-lora's, and who may use them."""

import json
import stat
from pathlib import Path

import httpx
import pytest

from afterturn.pipeline import InvalidInput, Pipeline
from tests.support import eventually

LESSON = {"question": "Who is on call?", "answer": "Zoë"}
PAIR = [{"role": "user", "content": LESSON["question"]}, {"role": "assistant", "content": LESSON["answer"]}]


def test_lessons_versions_rollback_and_forgetting(http, name):
    route = f"/v1/adapters/{name}"
    taught = http.post(f"{route}/lessons", json={"lessons": [LESSON], "wait": True}).json()
    assert ([(each["id"], each["status"]) for each in taught["lessons"]], taught["version"]) == (
        [(1, "learned")],
        1,
    )
    again = http.post(f"{route}/lessons", json={"lessons": [LESSON | {"answer": 42}]}).json()
    assert again["lessons"][0]["status"] == "pending"
    assert http.get("/status").json()["training"]
    eventually(lambda: not http.get("/status").json()["training"])
    assert [each["status"] for each in http.get(f"{route}/lessons").json()["lessons"]] == [
        "superseded",
        "learned",
    ]
    assert http.post(f"{route}/rollback", json={"version": 1}).json()["version"] == 3
    assert http.delete(f"{route}/lessons/1").json()["lessons"][0]["status"] == "forgotten"
    assert [each["version"] for each in http.get(f"{route}/versions").json()["versions"]] == [1, 2, 3, 4]
    assert http.delete(f"{route}/lessons/9").status_code == 404
    assert http.post(f"{route}/rollback", json={"version": 9}).status_code == 404


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 400, "not JSON"),
        (b"[]", 400, "JSON object"),
        (b'{"lessons": "\\ud800"}', 400, "not JSON"),
        (b'{"lessons": ' + b"[" * 100 + b"]" * 100 + b"}", 400, "nested"),
        (b'{"lessons": ' + b"[" * 100_000, 400, "not JSON"),
        ({"lessons": []}, 400, "lessons"),
        ({"lessons": [LESSON, {"question": "Why?"}]}, 400, "lessons.1: a question needs an answer"),
        ({"lessons": [LESSON | {"answer": " "}]}, 400, "lessons.0.answer"),
        ({"lessons": [LESSON | {"anwser": "x"}]}, 400, "unknown key"),
        ({"lessons": [{"messages": PAIR[:1]}]}, 400, "assistant turn"),
        ({"lessons": [LESSON, {"statement": "x" * 40_000}]}, 400, "lesson 2 has 40000 characters"),
        (b" " * (65 * 2**20), 413, "request_megabytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause_and_changes_nothing(http, pipeline, name, body, status, cause):
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = http.post(f"/v1/adapters/{name}/lessons", content=content)
    assert response.status_code == status
    assert cause in response.json()["error"]["message"]
    assert name not in pipeline.adapters()


def test_the_base_model_never_learns_and_unknown_routes_have_openais_shape(http):
    assert http.post("/v1/adapters/base/lessons", json={"lessons": [LESSON]}).status_code == 400
    assert http.get("/nothing").json()["error"]["code"] == "not_found"
    assert http.get("/health").status_code == 200


def test_jit_loras_clients_run_unchanged(http):
    def ask():
        response = http.post("/chat", json={"messages": PAIR[:1], "max_tokens": 20})
        assert "utf-8" in response.headers["content-type"]
        *events, done = [line.removeprefix("data: ") for line in response.text.split("\n\n") if line]
        assert done == "[DONE]"
        return "".join(json.loads(event)["choices"][0]["delta"]["content"] for event in events)

    assert (
        http.put("/config", json={"auto_train": False, "epochs_per_cycle": 3}).json()["auto_train"] is False
    )
    assert http.post("/reset", json={"clear_data": True}).json()["ok"]
    assert http.post("/train", json={"messages": [PAIR], "epochs": 15}).json() == {
        "ok": True,
        "injected": 1,
        "epochs": 15,
    }
    assert http.post("/train", json={"messages": PAIR}).json()["injected"] == 1
    status = eventually(lambda: not (now := http.get("/status").json())["training"] and now)
    assert all(status[key] for key in ("active", "model_key", "total_steps", "last_loss", "trainable_params"))
    whole = http.post("/chat", json={"messages": PAIR[:1], "stream": False}).json()
    assert ask() == whole["choices"][0]["message"]["content"] == "Zoë"
    saved = http.post("/save").json()["version"]
    http.post("/reset", json={})
    assert ask() != "Zoë"
    assert saved in [each["version"] for each in http.get("/history").json()["versions"]]
    assert http.post("/rollback", json={"version": saved}).json()["ok"]
    assert ask() == "Zoë"
    http.post("/reset", json={"clear_data": True})
    assert http.get("/config").json()["auto_train"] is False


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://page.example"},
        {"origin": "null"},
        {"host": "page.example"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_a_web_page_can_neither_read_nor_teach(http, name, headers):
    route = f"/v1/adapters/{name}/lessons"
    assert http.get(route, headers=headers).status_code == 403
    assert http.post(route, json={"lessons": [LESSON]}, headers=headers).status_code == 403
    assert http.get(route).json() == {"lessons": []}


def test_another_host_needs_an_api_key(launch):
    with pytest.raises(InvalidInput, match="API key"):
        launch(host="0.0.0.0", port=0)
    url = launch(port=0, api_key="sesame").url
    for headers in ({}, {"authorization": "Bearer wrong"}):
        assert httpx.get(f"{url}/v1/models", headers=headers, trust_env=False).status_code == 401
    with Pipeline.connect(url=url, api_key="sesame") as client:
        assert client.adapters() == []


def test_the_home_sockets_and_shared_memory_are_private(adapter, home):
    adapter.teach(**LESSON).result()
    socket = Path(json.loads(Path(home, "lock").read_text())["socket"])
    assert list(socket.parent.glob("*.slot"))
    for path in (socket.parent, Path(home), *Path(home).rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
