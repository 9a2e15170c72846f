"""OpenAI's Responses API. It is the chat route in another form, so it learns and recalls as that does."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response

from afterturn.actors.lru import Lru
from afterturn.pipeline.gateway import chat
from afterturn.pipeline.gateway.http import EventStream, dumps, json_response, read, while_connected
from afterturn.pipeline.gateway.response_events import ID_PREFIX, Json, ResponseEvents, response_of_item
from afterturn.pipeline.gateway.responses_request import Item, ResponsesRequest
from afterturn.schemas.errors import AfterturnError, NotFound

router = APIRouter(prefix="/v1/responses")

_KEPT_BYTES = 64 * 2**20
_ITEM_BYTES = 200


@dataclass(frozen=True)
class _Stored:
    response: Json
    # The whole conversation, so that it goes on when earlier responses have been dropped.
    items: list[Item]


class Conversations:
    """Recent responses, for `previous_response_id`. Only in memory: a home holds no transcripts."""

    def __init__(self) -> None:
        self._stored: Lru[str, _Stored] = Lru(_KEPT_BYTES)

    def keep(self, response: Json, asked: list[Item]) -> None:
        items = [*asked, *map(Item.model_validate, response["output"])]
        size = len(dumps(response)) + sum(
            _ITEM_BYTES + len(item.text) + len(item.arguments) for item in items
        )
        self._stored.put(response["id"], _Stored(response, items), size)

    def find(self, response_id: str) -> _Stored:
        if response_id not in self._stored:
            raise NotFound(
                f"there is no response {response_id[:80]}: recent ones are kept until the server stops. "
                "Send the whole conversation as input"
            )
        return self._stored[response_id]

    def items(self, body: ResponsesRequest) -> list[Item]:
        earlier = self.find(body.previous_response_id).items if body.previous_response_id else []
        return [
            *earlier,
            *(self._item(each.id) if each.type == "item_reference" else each for each in body.input),
        ]

    def delete(self, response_id: str) -> None:
        self.find(response_id)
        self._stored.pop(response_id)

    def erase(self, adapter: str) -> None:
        for response_id, stored in self._stored.items():
            if stored.response["afterturn"]["adapter"] == adapter:
                self._stored.pop(response_id)

    def _item(self, item_id: str) -> Item:
        for item in self.find(response_of_item(item_id)).items:
            if item.id == item_id:
                return item
        raise NotFound(f"there is no item {item_id[:80]}")


@router.post("")
async def create(request: Request) -> Response:
    body, conversations = await read(request, ResponsesRequest), _conversations(request)
    items = conversations.items(body)
    asked = body.for_chat(items)
    chunks = (await chat.begin(request, asked, id_prefix=ID_PREFIX)).chunks(include_usage=True)
    translator = ResponseEvents(body, asked)

    async def events() -> AsyncGenerator[Json, None]:
        try:
            async with aclosing(chunks):
                async for chunk in chunks:
                    for event in translator.of(chunk):
                        # Before the last event goes out, since the client may continue at once.
                        if body.store and event.get("response", {}).get("usage"):
                            conversations.keep(translator.response, items)
                        yield event
        except AfterturnError as error:
            yield translator.failed(error)
            raise

    async def whole() -> Json:
        async for _ in events():
            pass
        return translator.response

    if body.stream:
        return EventStream(events(), named=True)
    return json_response(await while_connected(request, whole()))


@router.get("/{response_id}")
async def retrieve(request: Request, response_id: str) -> Response:
    return json_response(_conversations(request).find(response_id).response)


@router.delete("/{response_id}")
async def delete(request: Request, response_id: str) -> Response:
    _conversations(request).delete(response_id)
    return json_response({"id": response_id, "object": "response", "deleted": True})


def _conversations(request: Request) -> Conversations:
    conversations: Conversations = request.app.state.conversations
    return conversations
