"""The routes that were made for the page, and that any app may use."""

from pathlib import Path

import pytest

from tests.support import FACTS, as_lessons

SUPPORT = Path(__file__).parents[3] / "examples/training/data/support.jsonl"


def test_a_file_is_read_as_teach_reads_it_and_nothing_is_kept(http, pipeline):
    before = pipeline.adapters()
    data = "Frage;Antwort;Notiz\nWo ist das Café?;Am Hafen;x\nWann?;;y\n".encode("cp1252")
    query = {"name": "../faq.csv", "question": "Frage", "answer": "Antwort"}
    found = http.post("/v1/read", params=query, content=data).json()
    assert [row["lesson"] for row in found["rows"]] == [
        {"question": "Wo ist das Café?", "answer": "Am Hafen"}
    ]
    assert [problem["where"] for problem in found["problems"]] == ["line 3"]
    assert pipeline.adapters() == before


@pytest.mark.parametrize(
    ("query", "data", "start"),
    [
        ({"name": "a/b\0.csv"}, b"", "a/b\0.csv: it is empty"),
        ({"name": "x." + "y" * 300}, bytes(range(256)), "x.yyy"),
        ({"colour": "red"}, b"A fact.", "the query: colour"),
    ],
)
def test_a_bad_file_is_refused_by_the_name_that_it_was_given(http, query, data, start):
    response = http.post("/v1/read", params=query, content=data)
    assert response.status_code == 400 and response.json()["error"]["message"].startswith(start)


def test_downloaded_lessons_read_back_without_the_forgotten_and_leave_curves(http, adapter):
    lessons = as_lessons(FACTS)[:2]
    first, _ = adapter.teach_many(lessons).result()
    adapter.forget(first.id)
    download = http.get(f"/v1/adapters/{adapter.name}/lessons.jsonl")
    rows = http.post("/v1/read", content=download.content).json()["rows"]
    assert [row["lesson"] for row in rows] == lessons[1:]
    curves = http.get("/v1/curves").json()
    assert all(curves[name][-1][0] > first.created for name in ("loss", "learn_seconds"))


def test_a_run_is_listed_while_it_goes_on_and_after(http, adapter, tmp_path):
    def listed():
        return http.get("/v1/runs", params={"adapter": adapter.name}).json()["runs"]

    assert listed() == []
    seen = []
    config = {
        "training": {"max_steps": 2, "batch": 2},
        "evaluation": {"samples": 0, "test_samples": 0},
        "tracking": {"plot": False},
        "tasks": [{"train": str(SUPPORT), "train_rows": 4}],
    }
    result = adapter.train(config, output=tmp_path, callbacks=[lambda _: seen.extend(listed())])
    assert ("running", 1, 2) in [(run["status"], run["step"], run["steps"]) for run in seen]
    [run] = listed()
    assert (run["status"], run["version"]) == ("finished", result.version)
    assert run["loss"] == [[step["step"], step["smoothed_loss"]] for step in result.metrics["steps"]]
