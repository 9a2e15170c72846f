"""Idle checks of the blocks that nothing has read since the launch."""

import asyncio

from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import Link
from afterturn.schemas.messages.storage import Audit, Audited

# Each request reads about a megabyte.
_PAUSE_SECONDS = 0.2


class Auditor:
    def __init__(self, link: Link, ledger: Ledger) -> None:
        self._link = link
        self._ledger = ledger
        self._audited_version: dict[str, int] = {}

    def due(self) -> list[str]:
        adapters = self._ledger.adapters
        return [name for name, info in adapters.items() if self._audited_version.get(name, 0) != info.version]

    async def run(self, name: str) -> None:
        audited = await self._link.store(Audit(adapter=name), Audited)
        if audited.done:
            self._audited_version[name] = audited.adapter.version
        else:
            await asyncio.sleep(_PAUSE_SECONDS)
