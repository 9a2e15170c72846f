"""The route that has an adapter studied now."""

from fastapi import APIRouter, Request, Response

from afterturn.pipeline.gateway.http import core_of, json_response, read, while_connected
from afterturn.schemas.api import Body, adapter_name

router = APIRouter(prefix="/v1/adapters")


class StudyBody(Body):
    wait: bool = False


@router.post("/{name}/study")
async def study(request: Request, name: str) -> Response:
    core, body = core_of(request), await read(request, StudyBody)
    await core.studies.ask(adapter_name(name))
    if body.wait:
        await while_connected(request, core.studies.finished(name))
    info = core.ledger.info(name)
    return json_response({"unstudied": info.unstudied, "version": info.version})
