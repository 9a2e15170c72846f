"""Each folder here was written by a release, and is never written again. `model` is their base model."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from afterturn.pipeline.launcher.closed_home import stored_model
from afterturn.schemas.messages.storage import ListStudied
from tests.actors.checkpoint.store import Store

HERE = Path(__file__).parent


def test_a_format_1_home_opens_whole(launch, tmp_path):
    pipeline = launch(shutil.copytree(HERE / "format-1", tmp_path / "home"), model=HERE / "model")
    default, ops = pipeline.adapter(), pipeline.adapter("ops")
    assert (pipeline.adapters(), pipeline.status()["warnings"]) == (["default", "ops"], [])

    default.wait()  # its last lesson was still pending
    statuses = ["superseded", "learned", "learned", "forgotten", "undone", "learned"]
    assert [lesson.status for lesson in default.lessons()] == statuses
    assert [version.version for version in default.versions()] == [1, 2, 3, 5, 6, 7, 8]
    answers = {
        "Who is on call?": "The network team",
        "What is my cat called?": "Your cat is called Miso.",
        "Which river?": "The old one",
    }
    assert {question: default.chat(question).text for question in answers} == answers
    with closing(sqlite3.connect(tmp_path / "home/afterturn.db")) as sql:  # no later launch embeds them again
        served = "SELECT DISTINCT encoder FROM cues, members"
        served += " WHERE members.cue = id AND adapter = 1 AND died IS NULL"
        assert sql.execute(served).fetchall() == [(pipeline.status()["config"]["encoder"],)]
    default.rollback(1)
    assert default.chat("Who is on call?").text == "Storage"

    assert not ops.info()["learn_from_turns"]
    assert (ops.chat("Hello").text, ops.chat("Who are you?").text) == ("Yes please", "Pip")
    with ops.trainer() as trainer:  # it goes on from the stored weights and moments
        assert trainer.forward_backward([{"question": "Hello", "answer": "Yes please"}]).loss < 0.5
        assert not trainer.optim_step().skipped


def test_a_format_2_home_opens_whole(launch, tmp_path):
    """No study passes on a random model, so its studied block was trained and committed directly."""
    home = shutil.copytree(HERE / "format-2", tmp_path / "home")
    with closing(Store(home, "default", model=stored_model(home).fingerprint)) as store:
        store.audit()
        assert store.ask(ListStudied, lessons=[3]).examples[3][0].answer == "Dear Miso"
    pipeline = launch(home, model=HERE / "model")
    default, ops = pipeline.adapter(), pipeline.adapter("ops")
    assert (pipeline.adapters(), pipeline.status()["warnings"]) == (["default", "ops"], [])

    assert [lesson.status for lesson in default.lessons()] == [
        "superseded",
        "learned",
        "learned",
        "forgotten",
    ]
    assert [(each.version, each.cause) for each in default.versions()][-2:] == [(4, "study"), (6, "forget")]
    [heard] = default.lessons(search="miso")
    assert (heard.source, heard.said, heard.studied) == ("turn", "My cat is called Miso.", True)
    assert default.chat("Who is on call?").text == "The network team"
    default.rollback(1)
    assert default.chat("Who is on call?").text == "Storage"

    assert (ops.info()["learn_from_turns"], ops.info()["notes"]) == (False, False)
    ticket = [{"role": "system", "content": "Name the team."}, {"role": "user", "content": "my dog"}]
    assert ops.chat(ticket).text == ops.lessons("learned")[0].feedback.better.content == "red"
