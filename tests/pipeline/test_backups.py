"""A backup holds the home as it was at one moment, and a restore is whole or changes nothing."""

import io
import zipfile

import httpx
import pytest

from afterturn.pipeline import Conflict, InvalidInput, StorageError
from afterturn.pipeline.launcher.closed_home import stored_model
from afterturn.schemas.messages.storage import Freeze
from tests.actors.checkpoint.store import Store
from tests.support import FACTS, afterturn, as_lessons, eventually

QUESTION, ANSWER = next(iter(FACTS.items()))


def test_a_running_home_goes_back_to_its_backup_and_a_damaged_one_is_replaced(launch, pipeline, tmp_path):
    running, home, file = launch(port=0), tmp_path / "home", tmp_path / "backup.zip"
    adapter = running.adapter()
    adapter.teach(question=QUESTION, answer=ANSWER).result()
    adapter.teach_many(as_lessons(FACTS)[1:3])
    assert afterturn("backup", file, "--home", home).stdout.startswith("Saved 1 adapter")
    adapter.teach(question=QUESTION, answer="Somewhere else").result()
    assert adapter.chat(QUESTION).text == "Somewhere else"
    running.adapter("later").teach(question="Who is on call?", answer="Storage").result()
    adapter.forget(1, purge=True)
    newest = adapter.info()["version"]

    data = file.read_bytes()
    middle = data.index(b"__metadata__")
    for bad in (data[: len(data) // 2], data[:middle] + b"x" + data[middle + 1 :], b"", b"hello"):
        (tmp_path / "bad.zip").write_bytes(bad)
        with pytest.raises(InvalidInput, match=r"bad\.zip is (damaged|no afterturn backup)"):
            running.restore(tmp_path / "bad.zip")
    with pytest.raises(InvalidInput, match="exists and is no afterturn backup"):
        running.backup(tmp_path / "bad.zip")
    assert adapter.info()["version"] == newest

    with httpx.Client(base_url=running.url, trust_env=False) as http:
        assert http.post("/v1/restore", json={"path": str(file)}).status_code == 403
        assert zipfile.ZipFile(io.BytesIO(http.get("/v1/backup").content)).testzip() is None
    assert afterturn("restore", file, "--home", home).returncode == 0
    adapter.wait()
    expected = dict(list(FACTS.items())[:3])
    assert {question: adapter.chat(question).text for question in expected} == expected
    assert (running.adapters(), adapter.info()["version"] > newest) == (["default"], True)
    assert not (home / "adapters" / "2").exists()
    eventually(lambda: not list(home.glob("scratch/*")))

    running.close()
    (home / "afterturn.db").write_bytes(b"lost" * 5000)
    with pytest.raises(StorageError, match="afterturn restore"):
        launch()
    assert afterturn("restore", file, "--home", home).returncode == 0
    store = Store(home, "default", model=stored_model(home).fingerprint)
    store.audit()
    assert (store.lessons[0].answer, store.service.report()["warnings"]) == (ANSWER, [])
    assert 1 in store.gate().exact


def test_a_backup_for_another_model_is_refused_while_it_runs(pipeline, tmp_path):
    frozen = Store(tmp_path).ask(Freeze).folder
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.write(f"{frozen}/afterturn.db", "afterturn.db")
    with pytest.raises(Conflict, match="was made for first"):
        pipeline.restore(tmp_path / "other.zip")
