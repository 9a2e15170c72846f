"""Having the model write for afterturn's own use: rewordings, requests and a teacher's replies."""

from afterturn.pipeline.link.link import Link
from afterturn.schemas.messages.serving import Passage, Write, Written


async def write(link: Link, request: Write) -> list[Passage]:
    return (await link.ask([await link.replica()], request, Written)).passages
