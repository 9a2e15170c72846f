"""Which web pages may use the port."""

import httpx
import pytest
from starlette.responses import PlainTextResponse

from afterturn.pipeline import InvalidInput, Pipeline
from afterturn.pipeline.gateway.guard import allowed_origins, guarded

OWN, APP, OTHER = "http://127.0.0.1:8766", "http://localhost:5173", "http://localhost:5174"
PREFLIGHT = {"access-control-request-method": "PATCH", "access-control-request-headers": "authorization"}


@pytest.fixture
def anyio_backend():
    return "asyncio"


async def send(method, path, headers, key=None, origins=()):
    transport = httpx.ASGITransport(guarded(PlainTextResponse("in"), key, origins))
    async with httpx.AsyncClient(transport=transport, base_url=OWN) as client:
        return await client.request(method, path, headers=headers)


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/status", {"origin": OWN, "sec-fetch-site": "same-origin"}, 200),
        ("/status", {"sec-fetch-site": "same-origin"}, 200),
        ("/status", {"origin": "http://127.0.0.1:8767", "sec-fetch-site": "same-site"}, 403),
        ("/status", {"sec-fetch-site": "same-site"}, 403),
        ("/status", {"origin": "http://page.example", "host": "page.example"}, 403),
        ("/", {"host": "page.example"}, 403),
        # A link may lead to the page, and to nothing else.
        ("/", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 200),
        ("/", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe"}, 403),
        ("/status", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 403),
    ],
)
async def test_by_default_only_its_own_page_may_connect(path, headers, status):
    response = await send("GET", path, headers)
    assert response.status_code == status
    assert "access-control-allow-origin" not in response.headers


@pytest.mark.anyio
async def test_an_allowed_origin_passes_the_preflight_and_no_other_does():
    assert (await send("OPTIONS", "/status", {"origin": APP} | PREFLIGHT)).status_code == 403
    for method, more in [("OPTIONS", PREFLIGHT), ("POST", {"sec-fetch-site": "same-site"})]:
        allowed = await send(method, "/status", {"origin": APP} | more, origins=[APP])
        assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (200, APP)
        refused = await send(method, "/status", {"origin": OTHER} | more, origins=[APP])
        assert refused.is_client_error and "access-control-allow-origin" not in refused.headers
    foreign = await send("GET", "/status", {"origin": APP, "host": "page.example"}, origins=[APP])
    assert foreign.status_code == 403


@pytest.mark.anyio
async def test_an_allowed_origin_still_needs_the_key_and_can_read_that_it_does():
    options = {"key": "sesame", "origins": ["*"]}
    assert (await send("OPTIONS", "/status", {"origin": APP} | PREFLIGHT, **options)).status_code == 200
    refused = await send("GET", "/status", {"origin": APP}, **options)
    assert (refused.status_code, refused.headers["access-control-allow-origin"]) == (401, "*")
    assert (
        await send("GET", "/status", {"origin": APP, "authorization": "Bearer sesame"}, **options)
    ).is_success


def test_origins_are_taken_as_browsers_write_them():
    given = ["HTTP://LocalHost:5173/", "https://app.example:443", "http://[::1]:8080", "tauri://localhost"]
    assert allowed_origins(given, None) == [APP, "https://app.example", *given[2:]]


@pytest.mark.parametrize("origin", ["*", "null", "", "localhost:5173", f"{APP}/app", "https://*.example"])
def test_a_launch_refuses_what_is_no_origin(origin, tmp_path):
    with pytest.raises(InvalidInput, match="--allow-origin"):
        Pipeline.launch(tmp_path, port=0, allow_origins=[origin])
