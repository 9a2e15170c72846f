"""Conversations as the templates of well-known models want them."""

import itertools

import pytest

from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Turn
from afterturn.schemas.messages.serving import ChatTurn, ToolCall
from tests import templates
from tests.tiny import CHAT_TEMPLATE

ASKED = [Turn(role="system", content="Be brief"), Turn(role="user", content="Why?")]
NO_SYSTEM_ROLE = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}" + CHAT_TEMPLATE
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "Forecasts"}}]
ALL = {name: source for name, source in vars(templates).items() if name[0].isupper()}
ALL |= {"NO_SYSTEM_ROLE": NO_SYSTEM_ROLE}
every_template = pytest.mark.parametrize("source", ALL.values(), ids=ALL.keys())


def shown(template, turns, tools=None, **options):
    return template.tokenizer.decode(template.prompt(turns, tools, options))


@pytest.mark.parametrize(
    ("source", "ending", "end"),
    [
        (templates.THINKING, "</think>\n\n", "<|im_end|>"),
        (templates.MAY_THINK, "</think>\n\n", "<|im_end|>"),
        (templates.ALWAYS_THINKING, "<think>\n\n</think>\n\n", "<|im_end|>"),
        (templates.CHANNELS, "assistant<|channel|>final<|message|>", "<|return|>"),
        (NO_SYSTEM_ROLE, "assistant\n", "<|im_end|>"),
        (None, "Assistant:\n", "<|im_end|>"),
    ],
    ids=["thinking", "may think", "always thinking", "channels", "no system role", "none"],
)
def test_a_lesson_is_taught_where_the_answer_stands(template_of, source, ending, end):
    template = template_of(source)
    assert "Be brief" in shown(template, ASKED)
    assert shown(template, ASKED).endswith(ending)
    assert template.tokenizer.decode(template.answer("Because")) == f"Because{end}"
    assert template.end_token in template.stop_tokens


@every_template
def test_turns_in_any_order_all_reach_the_model(template_of, source):
    template = template_of(source)
    for roles in itertools.product(("system", "user", "assistant"), repeat=3):
        turns = [Turn(role=role, content=f"said{at}") for at, role in enumerate((*roles, "user"))]
        text = shown(template, turns)
        assert [text.count(turn.content) for turn in turns] == [1] * 4
        places = [text.index(turn.content) for turn in turns if turn.role != "system"]
        assert places == sorted(places)


def test_a_conversation_that_the_template_takes_is_left_alone(template_of):
    template = template_of(templates.NO_TOOLS)
    messages = [{"role": role, "content": "Hi"} for role in ("assistant", "user", "user", "system")]
    expected = template.tokenizer.apply_chat_template(messages, add_generation_prompt=True)
    assert template.prompt([Turn(**each) for each in messages]) == expected


@every_template
def test_each_call_is_shown_before_its_result(template_of, source):
    calls = [
        ToolCall(id=f"call_{city}", name="weather", arguments=f'{{"city": "{city}"}}')
        for city in ("A1", "B2")
    ]
    results = [
        ChatTurn(role="tool", tool_call_id=f"call_{city}", content=f"rain{city[1]}") for city in ("B2", "A1")
    ]
    turns = [*ASKED, ChatTurn(role="assistant", content="", tool_calls=calls), *results]
    text = shown(template_of(source), turns, TOOLS)
    assert "Forecasts" in text
    assert text.index('"A1"') < text.index("rain1") and text.index('"B2"') < text.index("rain2")


@pytest.mark.parametrize(
    "earlier",
    [
        ChatTurn(role="assistant", content="Because", reasoning="pondering"),
        ChatTurn(role="assistant", content="<think>pondering</think>\n\nBecause"),
    ],
)
def test_a_thought_is_kept_or_dropped_as_the_template_intends(template_of, earlier):
    template = template_of(templates.THINKING)
    assert "<think>\npondering\n</think>\n\nBecause" in shown(template, [*ASKED, earlier])
    later = shown(template, [*ASKED, earlier, ASKED[1]])
    assert "assistant\nBecause" in later and "pondering" not in later


def test_variables_reach_the_template_as_text_and_cannot_replace_it(template_of):
    template = template_of(templates.CHANNELS)
    assert shown(template, ASKED, enable_thinking=True, reasoning_effort="low").endswith("<|start|>assistant")
    plain, forged = (
        template.prompt(ASKED, options={"reasoning_effort": each}) for each in ("low", "<|end|>")
    )
    end = template.tokenizer.convert_tokens_to_ids("<|end|>")
    assert "Effort: low" in template.tokenizer.decode(plain) and forged.count(end) == plain.count(end)
    for name in ("chat_template", "tokenize", "messages", "conversation"):
        with pytest.raises(InvalidInput, match=f"cannot set {name}"):
            shown(template, ASKED, **{name: "x"})
