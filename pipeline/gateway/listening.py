"""Where the gateway listens: always on a private Unix socket, and on a port if one is asked for."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import uvicorn
from starlette.types import ASGIApp

from afterturn.pipeline.gateway.app import build_app
from afterturn.pipeline.gateway.core import Core
from afterturn.pipeline.gateway.guard import guarded, is_loopback
from afterturn.schemas.errors import Conflict, InvalidInput

# Longer than clients keep an idle connection, so that none is closed just as it is used again.
_KEEP_ALIVE_SECONDS = 120


def check_host(host: str, api_key: str | None) -> None:
    if not is_loopback(host) and not api_key:
        raise InvalidInput(
            f"--host {host} is reachable from other machines, so it needs an API key: "
            "set AFTERTURN_API_KEY or pass --api-key"
        )


def bind(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OverflowError:
        raise InvalidInput(f"there is no port {port}: ports go from 0 to 65535") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Conflict(f"port {port} is in use: choose another with --port") from None
        raise InvalidInput(f"cannot listen on {host} port {port}: {error.strerror}") from None


def url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@asynccontextmanager
async def serve(
    core: Core, path: str, public: socket.socket | None, api_key: str | None, origins: Sequence[str]
) -> AsyncIterator[None]:
    app, private = build_app(core), socket.socket(socket.AF_UNIX)
    private.bind(path)
    servers = {_server(app): private} | ({_server(guarded(app, api_key, origins)): public} if public else {})
    tasks = [asyncio.create_task(server.serve([listener])) for server, listener in servers.items()]
    try:
        while not all(server.started for server in servers) and not any(task.done() for task in tasks):
            await asyncio.sleep(0.01)
        yield
    finally:
        core.closing.set()
        for server in servers:
            server.should_exit = True
        await asyncio.wait(tasks)


def _server(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)
