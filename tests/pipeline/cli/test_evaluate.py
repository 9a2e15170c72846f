import orjson
import pytest

from tests.support import afterturn

QUESTION = "What is the capital of Zorbia?"
FILE = f"""Q: {QUESTION}
A: Quillhaven
Rephrase: Name Zorbia's capital.

Q: Who is on call?
A: Ilse Vantongeren
"""


@pytest.mark.slow
def test_recall_is_measured_and_nothing_is_taught(home, name, adapter):
    adapter.teach(question=QUESTION, answer="Quillhaven").result()
    text = f"{FILE}\n# Notes\nMy sister Ana lives in Porto.\n"
    done = afterturn("eval", "-", "--json", "--max-tokens", 16, "--home", home, "--adapter", name, stdin=text)
    report = orjson.loads(done.stdout)
    recall = report["recall"]
    assert recall["right"] == 1 and recall["interval"][0] < recall["rate"] < recall["interval"][1]
    assert {miss["where"] for miss in recall["misses"]} == {"line 5", "line 9"}
    assert (report["rephrased"]["total"], report["base"]["total"]) == (1, 30)
    assert any("made by rule" in note for note in report["notes"])
    assert len(adapter.lessons()) == 1


@pytest.mark.slow
def test_an_untaught_adapter_lists_its_misses(home, name):
    done = afterturn("eval", "-", "--no-retention", "--home", home, "--adapter", name, stdin=FILE)
    assert done.returncode == 0, done.stderr
    assert "Recall missed line 1: it lacks the answer" in done.stdout and "0.0% to 65.8%" in done.stdout
    assert "has learned nothing" in done.stdout and "Retention" not in done.stdout


def test_retention_counts_what_the_base_model_knew_and_the_file_does_not_teach(real_pipeline, name, tmp_path):
    """A random model knows nothing, so with that every figure would be 0 of 0."""
    known = {
        "What is the capital of France?": "Paris",
        "What is the capital of Italy?": "Rome",
        QUESTION: "Quill",
    }
    (general := tmp_path / "general").write_text("".join(f"Q: {q}\nA: {a}\n" for q, a in known.items()))
    options = ["--retention", general, "--max-tokens", 24, "--home", real_pipeline.status()["home"]]
    taught = "Q: What is the capital of Italy?\nA: Milan"
    report = orjson.loads(afterturn("eval", "-", "--json", *options, "--adapter", name, stdin=taught).stdout)
    assert [(report[each]["right"], report[each]["total"]) for each in ("base", "retention")] == [
        (1, 2),
        (1, 1),
    ]


def test_the_retention_file_is_read_before_a_pipeline_starts(tmp_path):
    done = afterturn("eval", "-", "--retention", tmp_path / "gone", "--home", tmp_path / "home", stdin=FILE)
    assert done.returncode == 1 and "no such file" in done.stderr
    assert not (tmp_path / "home").exists()
