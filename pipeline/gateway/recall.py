"""The route that shows which lessons a reply would use."""

from fastapi import APIRouter, Request, Response

from afterturn.pipeline.gateway.http import core_of, json_response, read, while_connected
from afterturn.pipeline.gateway.openai_request import ChatRequest
from afterturn.schemas.api import adapter_name

router = APIRouter(prefix="/v1/adapters")


@router.post("/{name}/recall")
async def recall(request: Request, name: str) -> Response:
    """Takes a chat request, since a schema, tools and `notes` decide how a lesson is used."""
    asking = (await read(request, ChatRequest)).generate(adapter_name(name))
    found = await while_connected(request, core_of(request).turns.explain(asking))
    return json_response(found.model_dump(by_alias=True))
