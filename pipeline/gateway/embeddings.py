"""OpenAI's embeddings, from the sentence encoder that recall has loaded anyway."""

import base64
from typing import Literal

from fastapi import APIRouter, Request, Response

from afterturn.pipeline.gateway.http import core_of, json_response, read, while_connected
from afterturn.pipeline.gateway.openai_request import Loose, Texts
from afterturn.pipeline.gateway.request_limits import MAX_EMBEDDED_CHARACTERS
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.messages.serving import Embed, Embedded

router = APIRouter(prefix="/v1")


class _EmbeddingRequest(Loose):
    """There is one encoder, so `model` is not read."""

    input: Texts
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = None


@router.post("/embeddings")
async def embeddings(request: Request) -> Response:
    core, body = core_of(request), await read(request, _EmbeddingRequest)
    if (longest := max(map(len, body.input))) > MAX_EMBEDDED_CHARACTERS:
        raise InvalidInput(
            f"input: a text has {longest} characters, and the limit is {MAX_EMBEDDED_CHARACTERS}"
        )
    asking = core.link.ask([await core.link.replica()], Embed(texts=body.input), Embedded)
    found = await while_connected(request, asking)
    if body.dimensions not in (None, width := found.vectors.shape[1]):
        raise InvalidInput(f"dimensions: the encoder's vectors have {width}, and cannot be shortened")
    as_text = body.encoding_format == "base64"
    vectors = (
        base64.b64encode(row.astype("<f4").tobytes()).decode() if as_text else row.tolist()
        for row in found.vectors
    )
    return json_response(
        {
            "object": "list",
            "model": core.briefing.config.encoder,
            "data": [
                {"object": "embedding", "index": at, "embedding": each} for at, each in enumerate(vectors)
            ],
            "usage": {"prompt_tokens": found.tokens, "total_tokens": found.tokens},
        }
    )
