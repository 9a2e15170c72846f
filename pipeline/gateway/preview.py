"""What a turn would teach."""

from fastapi import APIRouter, Request, Response

from afterturn.pipeline.gateway.http import core_of, json_response, read, while_connected
from afterturn.pipeline.gateway.openai_request import ChatRequest
from afterturn.schemas.api import adapter_name

router = APIRouter(prefix="/v1/adapters")


@router.post("/{name}/preview")
async def preview(request: Request, name: str) -> Response:
    turn = (await read(request, ChatRequest)).generate(adapter_name(name))
    hearing = await while_connected(request, core_of(request).turns.listener.preview(turn))
    return json_response(
        {"lessons": hearing.drafts, "forgotten": hearing.forget, "withheld": hearing.withheld}
    )
