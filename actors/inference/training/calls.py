"""A row that offers or calls tools, as the tokens that the model would read and write for it."""

import json

from afterturn.actors.inference.model.prefixes import shared_length
from afterturn.actors.inference.model.template import Template
from afterturn.actors.inference.model.tools import definitions_of
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import ChatTurn, Example


def prompt_with_tools(template: Template, example: Example, *after: ChatTurn) -> list[int]:
    tools = example.tools
    must_call = bool(tools and tools.required)
    return template.prompt(
        [*example.prompt, *after], definitions_of(tools) if tools else None, must_call=must_call
    )


def answer_with_calls(template: Template, example: Example, prompt: list[int]) -> list[int]:
    reply = ChatTurn(role="assistant", content=example.answer or "", tool_calls=example.calls)
    results = [ChatTurn(role="tool", content="", tool_call_id=call.id) for call in example.calls]
    whole = prompt_with_tools(template, example, reply, *results)  # refuses arguments that are not JSON
    if example.tools and example.tools.required:  # then the reply is held to one call, in plain JSON
        call = {"name": example.calls[0].name, "arguments": json.loads(example.calls[0].arguments or "{}")}
        return template.answer(json.dumps(call, ensure_ascii=False))  # orjson would leave out the spaces
    written = whole[shared_length(prompt, whole) :]
    end = next((index for index, token in enumerate(written) if token in template.stop_tokens), 0)
    if not end:
        raise InvalidInput("this model's chat template cannot write tool calls")
    return written[: end + 1]
