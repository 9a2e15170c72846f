"""The checkpoint actor's rules, with no socket and no model."""

import errno
import sqlite3
from contextlib import closing

import pytest

from afterturn.actors.checkpoint import files
from afterturn.pipeline.launcher.closed_home import stored_model
from afterturn.schemas.errors import Busy, Conflict, InvalidInput, NotFound, StorageError
from afterturn.schemas.messages import storage
from tests.actors.checkpoint.store import Store


def test_teaching_a_file_again_adds_nothing_even_if_it_answers_a_question_twice(store):
    file = ["q=1", "r=2", "q=3", "r=2"]
    ids = store.record(*file)
    assert store.record(*file) == ids == [1, 3, 2, 3]
    store.commit(1)
    store.commit(2, supersedes=[1])
    assert store.record(*file) == ids
    assert store.statuses == "superseded learned pending"


def test_an_old_answer_that_is_taught_again_is_the_newest(store):
    assert store.record("q=1") + store.record("q=2") + store.record("q=1") == [1, 2, 3]


def test_a_failed_lesson_gets_another_try_when_it_is_taught_again(store):
    store.ask(storage.Mark, lessons=store.record("q=1"), status="failed", error="why")
    assert store.record("q=1") == [1]
    assert store.statuses == "pending"


def test_a_commit_is_refused_if_the_adapter_or_the_lesson_has_moved_on(store):
    store.teach("q=1")
    [second, third] = store.record("r=2", "s=3")
    store.ask(storage.Forget, lesson=third)
    for lesson, base in ((second, 0), (third, 1), (1, 1)):
        with pytest.raises(Conflict):
            store.commit(lesson, base=base)
    assert (store.versions, store.statuses) == ([1], "learned pending forgotten")


def test_a_rollback_is_a_new_version_and_can_be_undone(store):
    store.teach("q=1")
    first = store.entries
    store.teach("q=2", supersedes=[1])
    second = store.entries
    store.rollback(1)
    assert (store.version, store.entries, store.statuses) == (3, first, "learned undone")
    store.rollback(None)
    assert (store.version, store.entries, store.statuses) == (4, second, "undone learned")


def test_undo_goes_back_one_call_at_a_time(store):
    store.teach("q=1")
    store.teach("r=2", "s=3")
    store.commit(store.record("t=4", "u=5")[0])
    store.record("v=6")
    expected = [
        "learned learned learned learned pending undone",
        "learned learned learned undone undone undone",
    ]
    for statuses in expected:
        store.rollback(None)
        assert store.statuses == statuses
    store.rollback(None)
    assert store.statuses == "learned" + " undone" * 5
    store.rollback(None)
    assert store.entries == []
    with pytest.raises(InvalidInput, match="nothing to undo"):
        store.rollback(None)


def test_no_rollback_revives_a_forgotten_lesson(store):
    store.teach("q=1")
    store.teach("r=2", into=store.entries[0])
    store.ask(storage.Forget, lesson=1)
    store.commit(0, into=store.entries[0], cause="rebuild")
    assert [(entry.trained, entry.stale) for entry in store.entries] == [([2], False)]
    store.rollback(2)
    assert [(entry.lessons, entry.stale) for entry in store.entries] == [([2], True)]
    store.rollback(1)
    assert (store.entries, store.statuses) == ([], "forgotten undone")


@pytest.mark.parametrize("shared", [False, True])
def test_a_purge_leaves_no_trace_in_the_home(store, shared):
    store.teach("kept=1")
    store.teach("where is the key=under the xylophone", into=store.entries[0] if shared else None)
    store.teach("later=3")
    assert store.holds("xylophone")
    store.ask(storage.Forget, lesson=2, purge=True)
    if shared:
        store.commit(0, into=store.entries[0], cause="rebuild")
    assert not store.holds("xylophone")
    assert not store.holds("where is the key")
    assert store.versions == [1, store.version]
    assert store.statuses == "learned forgotten learned"


def test_a_reset_can_be_undone_unless_it_purges(store):
    store.teach("q=xylophone")
    store.ask(storage.Reset)
    assert (store.entries, store.statuses) == ([], "undone")
    store.rollback(None)
    assert store.statuses == "learned"
    store.ask(storage.Reset, purge=True)
    assert (store.versions, store.holds("xylophone")) == ([4], False)


def test_disk_use_is_bounded(tmp_path):
    store = Store(tmp_path, config={"storage": {"keep_versions": 3}})
    for number in range(1, 30):
        store.teach(f"q={number}", supersedes=[number - 1])
    assert store.versions == [26, 27, 28, 29]
    assert len(list(tmp_path.rglob("*.safetensors"))) == 4
    with pytest.raises(NotFound, match="pruned"):
        store.rollback(5)


def test_a_long_file_can_be_undone_after_its_first_versions_are_pruned(tmp_path):
    store = Store(tmp_path, config={"storage": {"keep_versions": 3}})
    store.teach("first=1")
    store.teach(*(f"q{number}=1" for number in range(10)))
    store.rollback(None)
    assert store.statuses == "learned" + " undone" * 10


@pytest.mark.parametrize(
    "harm", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:-1] + b"x")]
)
def test_damage_is_reported_and_only_what_was_lost_is_learned_again(store, harm):
    store.teach("q=1", "r=2", "s=3")
    store.rollback(2)
    store.ask(storage.Forget, lesson=2)
    store.teach("t=4")
    harm(next(store.folder.rglob(f"{store.entries[-1].block}.*")))
    store.reopen()
    store.audit()
    assert store.statuses == "learned forgotten undone pending"
    assert [entry.lessons for entry in store.entries] == [[1]]
    assert "version 6 of adapter a is damaged" in store.service.report()["warnings"][0]
    with pytest.raises(Conflict, match="damaged"):
        store.rollback(6)


def test_a_write_that_fails_changes_nothing(store, monkeypatch):
    store.teach("q=1")
    [lesson], before, write = store.record("r=2"), set(store.folder.rglob("adapters/**/*")), files.write

    def no_room_after_the_block(path, data):
        write(path, data)
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(StorageError, match="No space left"):
        patch.setattr(files, "write", no_room_after_the_block)
        store.commit(lesson)
    assert (store.version, store.statuses) == (1, "learned pending")
    assert set(store.folder.rglob("adapters/**/*")) == before
    store.commit(lesson)
    assert store.version == 2


def test_another_model_is_refused_by_name_or_relearns(store):
    store.teach("q=1", "r=2")
    store.ask(storage.Forget, lesson=2)
    with pytest.raises(Conflict, match=r"made for first, not second.*--relearn"):
        store.reopen(model="second")
    store = Store(store.folder, model="second", relearn=True)
    assert (store.entries, store.statuses, stored_model(store.folder).name) == (
        [],
        "pending forgotten",
        "second",
    )
    with pytest.raises(Conflict, match="another base model"):
        store.rollback(1)


def test_a_newer_format_is_refused_by_name(store):
    with closing(sqlite3.connect(store.folder / "afterturn.db")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InvalidInput, match="format 99"):
        store.reopen()
    (store.folder / "home.json").unlink()
    with pytest.raises(InvalidInput, match="format 99"):
        stored_model(store.folder)


def test_version_numbers_outlive_a_deleted_adapter(store):
    store.teach("q=xylophone")
    store.ask(storage.DeleteAdapter)
    assert not store.holds("xylophone")
    store.teach("q=2")
    assert store.versions == [2]


def test_limits_refuse_and_change_nothing(tmp_path):
    store = Store(tmp_path, config={"limits": {"pending_lessons": 2, "adapters": 1}})
    store.record("q=1")
    with pytest.raises(Busy, match="pending_lessons"):
        store.record("r=2", "s=3")
    with pytest.raises(InvalidInput, match=r"limits\.adapters"):
        store.ask(storage.Configure, adapter="b", settings={"notes": True})
    assert store.statuses == "pending"
