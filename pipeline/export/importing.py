"""Makes another tool's adapter the origin of one of ours. All is checked before anything is stored."""

import asyncio
from pathlib import Path

import numpy as np

from afterturn.pipeline.export.formats import recognition
from afterturn.pipeline.export.formats.model import Model
from afterturn.pipeline.link.services import Services
from afterturn.schemas.export import ImportBody, Imported
from afterturn.schemas.messages.control import CHECKPOINT
from afterturn.schemas.messages.storage import Changed, Import
from afterturn.schemas.versions import BlockState


async def import_adapter(services: Services, model: Model, adapter: str, body: ImportBody) -> Imported:
    found = await asyncio.to_thread(recognition.read, Path(body.path), model, body.alpha, body.any_base)
    spec, zeros = found.weights.spec, np.zeros_like(found.weights.values)
    state = BlockState(
        spec=spec, weights=found.weights.values, first_moment=zeros, second_moment=zeros, steps=0
    )
    replaces = services.ledger.info(adapter).origin is not None
    info = (await services.link.ask([CHECKPOINT], Import(adapter=adapter, state=state), Changed)).adapter
    return Imported(
        format=found.format,
        adapter=adapter,
        version=info.version,
        rank=spec.rank,
        sites=len(spec.sites),
        parameters=spec.size,
        relearning=info.lessons.get("learned", 0),
        notes=found.notes
        + ["It takes the place of an earlier import or training run: `undo` goes back."] * replaces,
    )
