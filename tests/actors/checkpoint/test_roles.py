"""Studied blocks, habits and rewritten lessons go wherever their lessons go."""

import pytest

from afterturn.schemas.errors import Conflict
from afterturn.schemas.messages import storage
from tests.actors.checkpoint.store import draft


def studied(store):
    assert sorted(store.gate().studied) == [each.id for each in store.lessons if each.studied]
    return sorted(store.gate().studied)


def test_only_learned_statements_wait_for_study(store):
    store.teach("I live in York", "I like tea", "I have a cat", "q=1")
    store.record("I am still pending")
    store.study(1)
    store.ask(storage.GiveUpStudy, lesson=2)
    assert (store.find(unstudied=True), store.info.unstudied, studied(store)) == ([3], 1, [1])
    assert store.ask(storage.ListStudied, lessons=[1, 2]).examples[1][0].answer == "A poem"
    store.ask(storage.GiveUpStudy, lesson=None)
    assert store.find(unstudied=True) == [2, 3]


def test_undo_skips_a_study_and_keeps_those_of_other_lessons(store):
    store.teach("I live in York")
    store.teach("I like tea")
    store.study(1)
    store.study(2)
    store.rollback(None)
    assert (store.statuses, studied(store)) == ("learned undone", [1])
    store.rollback(4)
    assert studied(store) == [1, 2]
    store.rollback(2)
    assert (studied(store), store.info.unstudied) == ([], 2)


def test_a_studied_block_leaves_with_its_lesson(store):
    store.teach("I live in York", "I like tea")
    store.study(1)
    store.study(2, text="A poem on the xylophone")
    store.teach("I live in Leeds", supersedes=[1])
    store.ask(storage.Forget, lesson=2, purge=True)
    assert (studied(store), store.holds("xylophone")) == ([], False)
    for lesson in (1, 2):
        with pytest.raises(Conflict):
            store.study(lesson)


def test_a_new_origin_has_every_lesson_studied_again(store):
    store.teach("I live in York", "I like tea")
    store.study(1)
    store.ask(storage.GiveUpStudy, lesson=2)
    origin = store.set_origin()
    assert (studied(store), store.info.unstudied, store.info.stale_blocks) == ([], 2, 2)
    with pytest.raises(Conflict):
        store.study(1)
    store.study(2, origin)
    store.rollback(None)
    assert (studied(store), store.info.stale_blocks) == ([1], 0)


def test_a_damaged_studied_block_costs_only_its_study(store):
    store.teach("I live in York")
    store.study(1)
    next(store.folder.rglob(f"{store.gate().studied[1]}.*")).write_bytes(b"lost")
    store.audit()
    assert (store.statuses, studied(store), store.info.unstudied) == ("learned", [], 1)


def test_a_copy_has_the_same_blocks_and_settings_and_outlives_its_source(store):
    store.teach("I live in York")
    store.study(1)
    store.feed("ticket=billing")
    store.ask(storage.Configure, settings={"notes": False})
    store.ask(storage.Configure, settings={"learn_from_turns": False})
    before = store.gate()
    copy = store.ask(storage.CopyAdapter, source="a", adapter="b").adapter
    store.ask(storage.DeleteAdapter)
    store.ask(storage.CopyAdapter, source="b")
    after = store.gate()
    assert (after.exact, after.studied, after.habits) == (before.exact, before.studied, before.habits)
    assert after.cards[0].card.cues == before.cards[0].card.cues
    assert (copy.notes, copy.learn_from_turns, store.find(search="york")) == (False, False, [1])


def test_a_habit_is_rebuilt_without_a_forgotten_lesson_and_leaves_facts_alone(store):
    store.teach("q=1")
    for text, job in (("one=a", "job"), ("xylophone=b", "job"), ("three=c", "other"), ("four=d", "job")):
        store.feed(text, job)
    facts = store.entries
    assert (store.find(habit="job"), store.info.shared_blocks, list(store.gate().exact)) == (
        [2, 3, 5],
        0,
        [1],
    )
    store.ask(storage.Forget, lesson=3, purge=True)
    [stale] = store.ask(storage.ListEntries, role=None, stale=True).entries
    assert (stale.job, stale.lessons, stale.trained) == ("job", [2, 5], [2, 3, 5])
    store.rebuild(stale)
    assert (store.entries, store.info.stale_blocks, store.holds("xylophone")) == (facts, 0, False)
    assert not list(store.folder.rglob(f"{stale.block}.*"))


def test_undoing_feedback_serves_the_habit_as_it_was(store):
    store.feed("one=a")
    before = store.gate().habits
    store.feed("one=b", supersedes=[1])
    assert (store.find(habit="job"), store.info.stale_blocks) == ([2], 0)
    store.rollback(None)
    assert (store.gate().habits, store.statuses) == (before, "learned undone")


def test_refining_is_harmless_to_repeat_and_is_undone_as_one(store):
    said = "ok so im in york now and my cat is miso"
    store.record(said, "lol", source="turn")
    for _ in range(2):
        store.ask(storage.Refine, lesson=1, drafts=[draft("I live in York"), draft("My cat is Miso")])
        store.ask(storage.Refine, lesson=2, drafts=[])
    assert (store.statuses, store.find(search="live"), store.find(part_of=[1])) == (
        "pending dropped pending",
        [1],
        [3],
    )
    assert store.record(said, "lol", source="turn") == [1, 2]
    store.rollback(None)
    store.ask(storage.Refine, lesson=1, drafts=[draft("Too late")])
    assert (store.statuses, store.lessons[0].statement) == ("undone dropped undone", "I live in York")


def test_a_statement_is_news_again_while_a_newer_one_waits(store):
    store.teach("I live in Leeds")
    assert store.record("I live in Leeds") + store.record("I live in York") + store.record(
        "I live in Leeds"
    ) == [1, 2, 3]


def test_what_was_retracted_comes_back_with_an_undo(store):
    store.teach("My number is 555")
    store.study(1)
    store.record("My other number is 777")
    store.ask(storage.Retract, lessons=[1, 2])
    assert (store.statuses, store.of_role(None)) == ("undone undone", [])
    store.rollback(None)
    assert (store.statuses, studied(store)) == ("learned pending", [1])


def test_a_purge_says_what_it_deleted_and_what_still_holds_the_sentence(store):
    store.teach("q=1")
    for lesson in store.record("I live in York", "I work at Acme", said="I live in York and work at Acme."):
        store.commit(lesson)
    purged = store.ask(storage.Forget, lesson=2, purge=True).purged
    assert (purged.deleted_versions, [each.id for each in purged.still_held_by]) == ([2, 3], [3])
    assert store.ask(storage.Forget, lesson=3, purge=True).purged.still_held_by == []
    assert not store.holds("York")
    assert not store.holds("yor")
