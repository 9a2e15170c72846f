"""What a client gets when a model writes a given text, under the templates of well-known models."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from afterturn.actors.inference.model.vocabulary import Vocabulary
from afterturn.actors.inference.serving.writer import Writer, for_model
from afterturn.pipeline.gateway.openai_request import ChatRequest
from afterturn.schemas.errors import InvalidInput
from tests import templates, tiny

# As pydantic writes a schema: "type" last, and with references.
CITY = {
    "$defs": {"City": {"enum": ["Porto", "Braga"]}},
    "properties": {"city": {"$ref": "#/$defs/City"}},
    "required": ["city"],
    "additionalProperties": False,
    "type": "object",
}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]
CALL = '{"name": "weather", "arguments": {"city": "Porto"}}'
BARE_CALL = CALL.replace("arguments", "parameters")
CALLED = [("weather", {"city": "Porto"})]
THINK = {"chat_template_kwargs": {"enable_thinking": True}}
ANALYSIS = "<|channel|>analysis<|message|>Hmm<|end|><|start|>assistant"


def format_of(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}


@pytest.fixture
def written(template_of):
    def write(source, text, **fields):
        """The model prefers `text`, and then to stop."""
        template = template_of(source)
        body = ChatRequest(**{"messages": [{"role": "user", "content": "Why?"}]} | fields)
        request = for_model(body.generate("base"), template)
        writer = Writer(
            request, SimpleNamespace(template=template, vocabulary=Vocabulary(template), context=999)
        )
        prompt = template.tokenizer.decode(writer.prompt(request.messages))
        script, messages = iter(template.tokenizer.encode(text)), []
        while not writer.ended and len(writer.tokens) < 200:
            logits = np.zeros(tiny.VOCAB_SIZE, np.float32)
            logits[next(script, template.end_token)] = 9
            messages.append(writer.write(logits))
        *pieces, finished = filter(None, [*messages, *writer.finish(0)])
        return SimpleNamespace(
            prompt=prompt,
            content="".join(piece.text for piece in pieces),
            reasoning="".join(piece.reasoning for piece in pieces).strip(),
            calls=[(call.name, json.loads(call.arguments)) for call in finished.tool_calls],
            finished=finished,
        )

    return write


@pytest.mark.parametrize(
    ("source", "opening"),
    [
        (templates.THINKING, "Hmm\n</think>\n\n"),
        (templates.ALWAYS_THINKING, "Hmm\n</think>\n\n"),
        (templates.MAY_THINK, "<think>\nHmm\n</think>\n\n"),
        (templates.CHANNELS, f"{ANALYSIS}<|channel|>final<|message|>"),
    ],
    ids=["thinking", "always thinking", "may think", "channels"],
)
def test_thinking_is_apart_from_the_answer(written, source, opening):
    reply = written(source, f"{opening}Because. Hmm", stop="Hmm", **THINK)
    assert (reply.reasoning, reply.content) == ("Hmm", "Because. ")
    assert 0 < reply.finished.reasoning_tokens < reply.finished.tokens
    held = written(source, opening + '{"city": "Braga"}', **THINK, **format_of(CITY))
    assert (held.reasoning, held.content) == ("Hmm", '{"city": "Braga"}')
    forced = written(source, f"{opening}No JSON", **THINK, **format_of(CITY))
    assert json.loads(forced.content).keys() == {"city"}
    plain = written(source, "<b> because")
    assert (plain.reasoning, plain.content, plain.finished.reasoning_tokens) == ("", "<b> because", 0)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (tiny.CHAT_TEMPLATE, f"<tool_call>\n{CALL}\n</tool_call>"),
        (tiny.CHAT_TEMPLATE, '<tool_call>{"name": "weather", "arguments": "{\\"city\\": \\"Porto\\"}"}'),
        (templates.BARE_CALLS, BARE_CALL),
        (templates.BARE_CALLS, f"<|python_tag|>{BARE_CALL}"),
        (templates.NINE_CHARACTER_IDS, f"[TOOL_CALLS][{CALL}]"),
        (
            templates.CHANNELS,
            ANALYSIS + '<|channel|>commentary to=functions.weather<|message|>{"city":"Porto"}<|call|>',
        ),
    ],
    ids=["tags", "arguments as text", "bare", "python tag", "mistral", "channels"],
)
def test_each_model_s_form_of_call_is_read(written, source, text):
    reply = written(source, text, tools=TOOLS)
    assert (reply.calls, reply.content, reply.finished.reason) == (CALLED, "", "tool_calls")
    [call] = reply.finished.tool_calls
    assert len(call.id) == 9 and call.id.isalnum()


@pytest.mark.parametrize("text", ['{"name": "Ann"}', "{ is a brace", "Sunny {", "<tool_call>oops", "<|py"])
def test_what_is_no_call_is_the_answer(written, text):
    reply = written(templates.BARE_CALLS, text, tools=TOOLS)
    assert (reply.calls, reply.content, reply.finished.reason) == ([], text, "stop")


def test_optional_tools_are_left_out_where_the_template_has_none(written):
    offered, plain = written(templates.NO_TOOLS, "Hi", tools=TOOLS), written(templates.NO_TOOLS, "Hi")
    assert (offered.prompt, offered.content) == (plain.prompt, "Hi")


@pytest.mark.parametrize(
    "source",
    [templates.NO_TOOLS, templates.THINKING, templates.CHANNELS],
    ids=["no tools", "thinking", "channels"],
)
def test_a_required_tool_is_called_on_any_model(written, source):
    other = {"function": {"name": "road", "parameters": CITY | {"$defs": {"City": {"const": "Faro"}}}}}
    reply = written(source, CALL, tools=[*TOOLS, other], tool_choice="required", **THINK)
    assert "weather" in reply.prompt and reply.calls == CALLED
    assert written(source, "No.", tools=[*TOOLS, other], tool_choice=other).calls == [
        ("road", {"city": "Faro"})
    ]


@pytest.mark.parametrize(
    ("source", "call"),
    [(templates.THINKING, f"<tool_call>{CALL}</tool_call>"), (templates.BARE_CALLS, BARE_CALL)],
    ids=["tags", "bare"],
)
def test_beside_a_schema_the_model_may_still_call_a_tool(written, source, call):
    options = format_of(CITY) | {"tools": TOOLS}
    assert written(source, call, **options).calls == CALLED
    assert written(source, '{"city": "Braga"}', **options).content == '{"city": "Braga"}'
    assert written(source, "No JSON", **options).content != "No JSON"


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"$ref": "#"}, r"\$ref leads only back"),
        ({"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]}, r"\$ref to its own"),
        ({"type": "string", "pattern": "^(?=a)b"}, r"pattern \^\(\?=a\)b: .*look-ahead"),
    ],
)
def test_a_schema_that_cannot_be_followed_is_told_why(written, schema, cause):
    with pytest.raises(InvalidInput, match=cause):
        written(templates.NO_TOOLS, "", **format_of(schema))
