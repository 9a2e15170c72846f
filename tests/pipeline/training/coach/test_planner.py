"""Where a lesson goes and what it replaces, through the real actors."""

import pytest

from afterturn.pipeline import LessonFailed
from tests.support import FACTS, as_lessons

(CAPITAL, OLD), (DESIGNER, NAME) = list(FACTS.items())[:2]
FIRST, SECOND, THIRD = as_lessons(FACTS)[:3]


def states(adapter):
    return [(lesson.status, lesson.superseded_by) for lesson in adapter.lessons()]


def test_a_new_answer_replaces_the_old_one_and_only_that(adapter):
    adapter.teach_many([FIRST, SECOND]).result()
    size = adapter.info()["parameters"]
    adapter.teach(question=CAPITAL.lower().rstrip("?"), answer="Port Ash").result()
    assert states(adapter) == [("superseded", 3), ("learned", None), ("learned", None)]
    assert [adapter.chat(each).text for each in (CAPITAL, DESIGNER)] == ["Port Ash", NAME]
    assert adapter.info()["parameters"] == size  # the old block has left


def test_a_correction_that_jumps_the_queue_is_not_undone_by_the_file_behind_it(adapter):
    adapter.teach_many([SECOND, THIRD, FIRST])
    adapter.teach(question=CAPITAL, answer="Port Ash")
    adapter.wait()
    assert states(adapter)[2:] == [("superseded", 4), ("learned", None)]
    assert adapter.chat(CAPITAL).text == "Port Ash"


def test_a_correction_that_fails_replaces_nothing_and_holds_up_nothing(adapter):
    adapter.teach(**FIRST).result()
    with pytest.raises(LessonFailed, match="lesson_tokens"):
        adapter.teach_many([{"question": CAPITAL, "answer": "a " * 4000}, SECOND]).result()
    assert [status for status, _ in states(adapter)] == ["learned", "failed", "learned"]
    assert (adapter.chat(CAPITAL).text, adapter.info()["version"]) == (OLD, 2)


def test_a_shared_block_is_filled_before_another_is_begun(launch):
    lora = {"rank": 16, "alpha": 16.0, "targets": ["down_proj", "v_proj", "q_proj"], "lessons_per_block": 2}
    adapter, sizes = launch(config={"lora": lora}).adapter(), []
    for lesson in (FIRST, SECOND, THIRD):
        adapter.teach(**lesson).result()
        sizes.append(adapter.info()["parameters"])
    assert sizes == [sizes[0], sizes[0], 2 * sizes[0]]
    adapter.teach(question=CAPITAL, answer="Port Ash").result()
    assert [adapter.chat(each).text for each in (CAPITAL, DESIGNER)] == ["Port Ash", NAME]
