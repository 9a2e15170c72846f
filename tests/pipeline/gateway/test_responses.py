"""The Responses, completions and embeddings routes, through the real `openai` SDK."""

import json
from typing import Literal

import numpy as np
import openai
import pytest
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from pydantic import BaseModel

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # the SDK's word for completions

QUESTION, ANSWER = "Who is on call?", "The storage team"
CITY = {
    "type": "object",
    "properties": {"city": {"enum": ["Porto", "Braga"]}},
    "required": ["city"],
    "additionalProperties": False,
}
TOOLS = [{"type": "function", "name": "weather", "parameters": CITY, "strict": True}]


class Verdict(BaseModel):
    team: Literal["storage", "network"]


@pytest.fixture(scope="module")
def client(pipeline):
    pipeline.adapter("rota").teach(question=QUESTION, answer=ANSWER).result()
    # The SDK then checks every reply and event against OpenAI's own types.
    options = {"api_key": "unused", "max_retries": 0, "_strict_response_validation": True}
    with openai.OpenAI(base_url=f"{pipeline.url}/v1", **options) as made:
        yield made


@pytest.fixture
def create(client):
    return lambda **options: client.responses.create(**{"model": "rota", "input": QUESTION} | options)


def test_a_response_recalls_and_says_what_answered(create, client):
    response = create(metadata={"run": "7"})
    assert (response.output_text, response.status, response.metadata) == (ANSWER, "completed", {"run": "7"})
    assert [each["from"] for each in response.afterturn["recalled"]] == ["weights"]
    assert client.responses.retrieve(response.id) == response
    cut = create(max_output_tokens=1)
    assert (cut.status, cut.incomplete_details.reason) == ("incomplete", "max_output_tokens")


def test_a_turn_teaches_unless_it_is_told_not_to(create, adapter):
    said = {"model": adapter.name, "input": "My sister lives in Porto."}
    assert create(**said, extra_body={"learn": False}).afterturn["lessons"] == []
    assert [lesson["id"] for lesson in create(**said).afterturn["lessons"]] == [adapter.lessons()[0].id]


def test_a_stream_adds_up(client, http):
    with client.responses.stream(model="rota", input=QUESTION, top_logprobs=1) as stream:
        events = list(stream)
        final = stream.get_final_response()
    deltas = [event for event in events if event.type == "response.output_text.delta"]
    assert "".join(event.delta for event in deltas) == final.output_text == ANSWER
    assert "".join(each.token for each in final.output[0].content[0].logprobs) == ANSWER
    assert [event.sequence_number for event in events] == list(range(len(events)))
    raw = http.post("/v1/responses", json={"input": "Hi", "stream": True, "max_output_tokens": 1})
    assert raw.text.startswith("event: response.created\ndata: ")


def test_a_previous_response_is_the_conversation_so_far_less_its_instructions(create, client):
    first = create(instructions="Be brief")
    earlier, again = [{"role": "user", "content": QUESTION}], {"role": "user", "content": "And then?"}
    ways = [
        {"previous_response_id": first.id, "input": again["content"]},
        {"input": [*earlier, *first.output, again]},
        {"input": [*earlier, {"type": "item_reference", "id": first.output[0].id}, again]},
    ]
    messages = [*earlier, {"role": "assistant", "content": first.output_text}, again]
    chat = client.chat.completions.create(model="base", messages=messages)
    for response in (create(model="base", **way) for way in ways):
        assert response.output_text == chat.choices[0].message.content
        assert response.usage.input_tokens == chat.usage.prompt_tokens


def test_a_response_is_gone_if_it_was_not_stored_or_was_deleted_or_purged(create, client, adapter):
    [lesson] = adapter.teach(question="Why?", answer="No").result()
    unstored, deleted, purged, other = create(store=False), create(), create(model=adapter.name), create()
    client.responses.delete(deleted.id)
    adapter.forget(lesson.id, purge=True)
    for response in (unstored, deleted, purged):
        with pytest.raises(openai.NotFoundError, match="Send the whole conversation"):
            create(previous_response_id=response.id)
    assert create(previous_response_id=other.id).status


def test_a_function_is_called_and_its_result_is_read(create, client):
    options = {"model": "base", "tools": TOOLS, "max_output_tokens": 99}
    with client.responses.stream(
        input="Hi", tool_choice={"type": "function", "name": "weather"}, **options
    ) as stream:
        asked = stream.get_final_response()
    [call] = asked.output
    assert call.name == "weather" and json.loads(call.arguments)["city"] in ("Porto", "Braga")
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "My city is sunny."}
    after = create(input=[result], previous_response_id=asked.id, tools=TOOLS)
    assert after.usage.input_tokens > asked.usage.total_tokens
    assert after.afterturn["lessons"] == []


def test_structured_output(client, pipeline):
    parsed = client.responses.parse(model="base", input="Who?", text_format=Verdict, max_output_tokens=99)
    assert isinstance(parsed.output_parsed, Verdict)
    model = ChatOpenAI(model="rota", base_url=f"{pipeline.url}/v1", api_key="unused", use_responses_api=True)
    assert model.invoke(QUESTION).text == "".join(chunk.text for chunk in model.stream(QUESTION)) == ANSWER


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"input": []}, "nothing to answer"),
        ({"input": [{"role": "user", "content": [{"type": "input_image"}]}]}, "only text"),
        ({"input": [{"type": "function_call_output", "output": "1"}]}, "needs call_id"),
        ({"tools": [{"type": "web_search"}]}, "only functions"),
        ({"background": True}, "background is not supported"),
        ({"temperature": 9, "stream": True}, "temperature"),
    ],
)
def test_what_cannot_be_honoured_is_a_400_that_says_so(create, options, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        create(**options)


@pytest.fixture
def lenient(pipeline):
    """The SDK's type for a completion has no room for the null `finish_reason` that OpenAI streams."""
    with openai.OpenAI(base_url=f"{pipeline.url}/v1", api_key="unused", max_retries=0) as made:
        yield made


def test_a_completion_continues_its_text_with_no_template(client, lenient):
    chat = client.chat.completions.create(model="base", messages=[{"role": "user", "content": QUESTION}])
    prompt = f"<|im_start|>user\n{QUESTION}<|im_end|>\n<|im_start|>assistant\n"
    completion = client.completions.create(model="rota", prompt=["Why", prompt], logprobs=2)
    assert [choice.index for choice in completion.choices] == [0, 1]
    assert completion.choices[1].text == chat.choices[0].message.content
    assert len(completion.choices[1].logprobs.top_logprobs) == chat.usage.completion_tokens
    assert completion.usage.prompt_tokens == chat.usage.prompt_tokens + 1
    chunks = lenient.completions.create(model="rota", prompt=prompt, stream=True, echo=True)
    assert "".join(chunk.choices[0].text for chunk in chunks) == prompt + completion.choices[1].text


def test_a_completion_never_learns(client, adapter):
    client.completions.create(
        model=adapter.name, prompt="My sister lives in Porto.", extra_body={"learn": True}
    )
    assert adapter.lessons() == []


def test_embeddings_put_like_texts_together_however_long(client, lenient, pipeline):
    filler = "The meeting was moved to the afternoon. " * 16
    texts = [
        "My dog barks at night",
        "The puppy is loud",
        "Interest rates rose",
        filler + "My dog barks. " * 30,
        filler,
        "",
    ]
    vectors = np.array([each.embedding for each in lenient.embeddings.create(model="any", input=texts).data])
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    near, far, ends_with_dog, without = vectors[1:5] @ vectors[0]
    assert near > far + 0.2 and ends_with_dog > without + 0.2
    options = {"base_url": f"{pipeline.url}/v1", "api_key": "unused", "check_embedding_ctx_length": False}
    np.testing.assert_allclose(OpenAIEmbeddings(**options).embed_query(texts[0]), vectors[0], atol=1e-5)
    for options, cause in (({"input": [[1, 2]]}, "not token ids"), ({"input": "a", "dimensions": 8}, "384")):
        with pytest.raises(openai.BadRequestError, match=cause):
            client.embeddings.create(model="any", **options)
