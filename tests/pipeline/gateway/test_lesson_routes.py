"""Paging, searching, editing and purging, as an app or a person does them."""

import pytest

from afterturn.pipeline import Conflict, InvalidInput, NotFound
from tests.support import afterturn

QUESTION = "Who is on call?"


def test_lessons_are_paged_searched_and_edited(adapter, http):
    adapter.teach(question=QUESTION, answer="Storage").result()
    [new] = adapter.edit(1, question="Who has the pager?", answer="Ops").result()
    assert [(each.status, each.superseded_by) for each in adapter.lessons()] == [
        ("superseded", new.id),
        ("learned", None),
    ]
    assert (
        adapter.lessons(search="PAGER")
        == adapter.lessons(after=1)
        == adapter.lessons(newest_first=True, limit=1)
        == [new]
    )
    with pytest.raises(Conflict, match="is superseded"):
        adapter.edit(1, "Again.")
    with pytest.raises(NotFound):
        adapter.edit(9, "Nobody.")
    for query in ("limit=-1", "after=x", f"id={'9' * 30}", "order=up", "kind=rumour", f"q={'a' * 1001}"):
        refused = http.get(f"/v1/adapters/{adapter.name}/lessons?{query}")
        assert (refused.status_code, query.partition("=")[0] in refused.json()["error"]["message"]) == (
            400,
            True,
        )


def test_one_setting_changes_without_the_other(adapter):
    adapter.configure(learn_from_turns=False)
    adapter.configure(notes=False)
    assert (adapter.info()["learn_from_turns"], adapter.info()["notes"]) == (False, False)


@pytest.mark.parametrize("text", ["\0\0", "\u200b \ufeff", "\u2060\u3164"])
def test_a_lesson_with_nothing_to_see_is_refused(adapter, text):
    dialogue = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": text}]
    for lesson in ({"statement": text}, {"question": QUESTION, "answer": text}, {"messages": dialogue}):
        with pytest.raises(InvalidInput, match=r"invisible|empty turn"):
            adapter.teach(**lesson)
    assert adapter.lessons() == []


def test_a_purge_names_the_versions_that_went_and_the_lesson_that_still_quotes_it(adapter, home):
    told = "The key is under the mat."
    # In one call, or the second could be taken to replace the first.
    adapter.teach_many([{"statement": told}, {"question": "What did I say?", "answer": told}]).result()
    said = afterturn("forget", 1, "--purge", "--home", home, "--adapter", adapter.name).stdout
    assert "Deleted 2 versions (1, 2)" in said
    assert "Lesson 2 still holds text of the same sentence" in said
    [again] = adapter.teach("The key is under the mat.").lessons
    assert adapter.purge(again.id, sentence=True).still_held_by == adapter.lessons(search="mat") == []
