"""The routes, and what becomes of an error."""

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from afterturn.pipeline.gateway import (
    adapters,
    backups,
    chat,
    completions,
    embeddings,
    exports,
    feedback,
    files,
    jit_lora,
    markdown,
    monitoring,
    page,
    preview,
    recall,
    responses,
    runs,
    study,
    trainers,
)
from afterturn.pipeline.gateway.core import Core
from afterturn.pipeline.gateway.http import error_body, error_response, json_response
from afterturn.schemas.errors import AfterturnError, InvalidInput, NotFound


def build_app(core: Core) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)  # its docs page would load scripts from a CDN
    app.state.core = core
    app.state.conversations = responses.Conversations()
    core.curator.on_erase.append(app.state.conversations.erase)
    for module in (
        chat,
        responses,
        completions,
        embeddings,
        adapters,
        recall,
        study,
        backups,
        exports,
        feedback,
        trainers,
        runs,
        monitoring,
        jit_lora,
        files,
        markdown,
        page,
        preview,
    ):
        app.include_router(module.router)
    for kind in (AfterturnError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _explain)
    return app


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, AfterturnError):
        return error_response(error)
    if isinstance(error, HTTPException):
        kind = NotFound if error.status_code == 404 else InvalidInput
        body = error_body(kind(f"{request.method} {request.url.path}: {error.detail}"))
        return json_response(body, error.status_code)
    return error_response(AfterturnError(f"{type(error).__name__}: {error}"))
