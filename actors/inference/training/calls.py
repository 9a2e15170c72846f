"""A reply that calls tools, as the tokens that the model would have to write for it."""

import orjson

from afterturn.actors.inference.model.prefixes import shared_length
from afterturn.actors.inference.model.template import Template
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import ChatTurn, Example


def answer_with_calls(template: Template, example: Example, prompt: list[int]) -> list[int]:
    if example.tools and example.tools.required:  # then the reply is held to one call, in plain JSON
        call = example.calls[0]
        return template.answer(
            f'{{"name": {orjson.dumps(call.name).decode()}, "arguments": {call.arguments}}}'
        )
    reply = ChatTurn(role="assistant", content=example.answer or "", tool_calls=example.calls)
    results = [ChatTurn(role="tool", content="", tool_call_id=call.id) for call in example.calls]
    whole = template.prompt([*example.prompt, reply, *results], definitions(example))
    written = whole[shared_length(prompt, whole) :]
    end = next((index for index, token in enumerate(written) if token in template.stop_tokens), 0)
    if not end:
        raise InvalidInput("this model's chat template cannot write tool calls")
    return written[: end + 1]


def definitions(example: Example) -> list[object] | None:
    return orjson.loads(example.tools.definitions) if example.tools else None
