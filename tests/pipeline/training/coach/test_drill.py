"""What each step trains, and when training stops. The test says how sure the model is of each lesson."""

import math

from afterturn.pipeline.training.coach.drill import Drill
from afterturn.pipeline.training.examples import Material
from afterturn.schemas.config import LearningConfig
from afterturn.schemas.lessons import Cue, Example, Turn
from afterturn.schemas.messages.training import Score

NEW, WRONG, SURE = 0, 0.0, 0.999


def material(lesson):
    examples = [Example(prompt=[Turn(role="user", content=text)], answer=str(lesson)) for text in "ab"]
    return Material(lesson, examples, Cue(lesson=lesson, questions=["a"], answer=str(lesson)))


def score(probability):
    loss = -math.log(probability or 0.01)
    return Score(loss=loss, worst=loss, right=probability != WRONG)


def drilled(sureness, new=(NEW,), old=(), rate=lambda: 0.01, **config):
    """`sureness` takes a lesson, an example's prompt and the step's number."""
    drill, steps = Drill([*map(material, new)], [*map(material, old)], LearningConfig(**config)), []
    for [step] in drill.course(rate, gated=True):
        steps.append(step)
        taught = [each for each in step.examples if each.answer is not None]
        scores = [score(sureness(int(each.answer), each.prompt[0].content, len(steps))) for each in taught]
        drill.note(drill.in_step, scores)
    return drill, steps


def lessons_in(step):
    return {int(each.answer) for each in step.examples if each.answer is not None}


def test_it_stops_as_soon_as_every_example_has_the_confidence():
    def rising(_, prompt, step):
        return SURE if prompt == "a" else min(0.15 + step / 10, SURE)

    for confidence, needed in ((0.6, 5), (0.8, 7)):
        drill, steps = drilled(rising, confidence=confidence)
        assert (len(steps), drill.wrong()) == (needed, [])


def test_a_lesson_that_stays_wrong_gets_max_steps_and_is_named():
    drill, steps = drilled(lambda lesson, *_: SURE if lesson else WRONG, old=[1], max_steps=9)
    assert (len(steps), drill.wrong()) == (9, [NEW])


def test_every_old_lesson_is_checked_in_steps_of_a_bounded_size():
    _, steps = drilled(lambda *_: SURE, old=range(1, 8), replay=2)
    assert set().union(*map(lessons_in, steps)) == set(range(8))
    assert [len(lessons_in(step) - {NEW}) for step in steps] == [2] * 4
    assert all(NEW in lessons_in(step) for step in steps)


def test_an_old_lesson_that_slipped_is_replayed_until_it_is_right():
    def one_slipped(lesson, _, step):
        return WRONG if lesson == 3 and step < 10 else SURE

    drill, steps = drilled(one_slipped, old=range(1, 6), replay=2)
    assert (len(steps), drill.wrong()) == (10, [])
    assert all(3 in lessons_in(step) for step in steps[3:])


def test_old_lessons_need_only_stay_right_unless_the_block_is_rebuilt():
    def fair(lesson, *_):
        return 0.7 if lesson else SURE

    assert len(drilled(fair, old=[1], max_steps=5)[1]) == 1
    assert len(drilled(fair, new=[], old=[1], max_steps=5)[1]) == 5


def test_a_rebuild_gives_each_lesson_its_steps_even_with_no_replay():
    drill, steps = drilled(lambda *_: WRONG, new=[], old=[1, 2, 3], replay=0, max_steps=4)
    assert [sum(lesson in lessons_in(step) for step in steps) for lesson in drill.wrong()] == [4, 4, 4]


def test_each_step_is_held_to_the_base_model_on_varied_prompts():
    def anchors(**config):
        _, steps = drilled(lambda *_: WRONG, max_steps=3, **config)
        return [[each for each in step.examples if each.answer is None] for step in steps]

    held = anchors(kl_prompts=2, kl_weight=0.3)
    assert [[each.weight for each in step] for step in held] == [[0.3, 0.3]] * 3
    assert held[0] != held[1]
    assert anchors(kl_weight=0.0) == [[]] * 3


def test_a_new_learning_rate_applies_from_the_next_step():
    _, steps = drilled(lambda *_: WRONG, rate=iter([0.01, 0.5]).__next__, max_steps=2)
    assert [step.update.learning_rate for step in steps] == [0.01, 0.5]
