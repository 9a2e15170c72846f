import pytest

from afterturn.pipeline.language import drafts_from_statement, drafts_from_turn, question_topic, supersedes
from afterturn.schemas.lessons import Draft, Turn


def lesson(text):
    if text.endswith("?"):
        return Draft(form="question", question=text, answer="X", topic=question_topic(text))
    [draft] = drafts_from_statement(text)
    return draft


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("My sister Ana lives in Porto", "Ana moved to Braga"),
        ("My sister Ana lives in Porto", "my sister is based in Braga"),
        ("My mum works at Volvo", "My mother works for Saab"),
        ("My favourite colour is teal", "my favorite color is red"),
        ("Zorbia's capital is Quillhaven", "Marn is the capital of Zorbia"),
        ("The database runs on port 6543", "The database runs on port 7000"),
        ("My dog is called Rex", "My dog's name is Max"),
        ("I am a nurse", "I work as a welder"),
        ("I like tea", "I don't like tea anymore"),
        ("I live in Porto", "I don't live in Porto"),
        ("Where does my sister live?", "My sister lives in Braga"),
        ("Zorbia's capital is Quillhaven", "What's the capital of Zorbia?"),
        ("Who wrote Emma?", "who  wrote emma ?"),
    ],
)
def test_a_new_answer_to_the_same_question_supersedes(old, new):
    assert supersedes(lesson(new), lesson(old))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("My sister lives in Porto", "My brother lives in Braga"),
        ("My sister Ana lives in Porto", "My sister Eva lives in Braga"),
        ("My sister is called Ana", "My sister is called Eva"),
        ("My friend Tom lives in Hull", "My friend lives in York"),
        ("Tom is my friend", "Sam is my friend"),
        ("I like tea", "I like jazz"),
        ("I am allergic to nuts", "I am allergic to cats"),
        ("I have a cat called Miso", "I have a cat called Tofu"),
        ("I have two cats", "I have three dogs"),
        ("I live in Porto", "I don't live in Braga"),
        ("I live in Porto", "I live on the third floor"),
        ("I live in Porto", "I lived in Braga"),
        ("I am a nurse", "I am a vegetarian"),
        ("My car is a Volvo", "My car is blue"),
        ("My car is a Volvo", "My car is a hybrid"),
        ("My password is hunter2", "My password is in the drawer"),
        ("My party is on Friday", "My party is at Luigi's"),
        ("It is red", "It is blue"),
        ("When was Ada Byron born?", "Where was Ada Byron born?"),
        ("What is my password?", "Where is my password?"),
        ("Who wrote Emma?", "Who wrote Dracula?"),
    ],
)
def test_another_subject_relation_or_further_value_does_not(old, new):
    assert not supersedes(lesson(new), lesson(old))
    assert not supersedes(lesson(old), lesson(new))


def test_denying_a_replaced_value_leaves_its_replacement():
    said = [("user", "I'm allergic to peanuts"), ("assistant", "OK."), ("user", "not peanuts, shellfish")]
    [shellfish] = drafts_from_turn([Turn(role=role, content=text) for role, text in said])
    assert not supersedes(lesson("I am not allergic to peanuts"), shellfish)
    assert supersedes(lesson("I am not allergic to shellfish"), shellfish)
