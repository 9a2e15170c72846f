"""A block's file: safetensors with its weights, Adam's moments, and its card for the gate."""

from collections.abc import Collection

import numpy as np
import orjson
from safetensors.numpy import load, save

from afterturn.schemas.versions import FORMAT, BlockState, Card

_STATE = ("weights", "first_moment", "second_moment")
# One key, because safetensors writes several in no fixed order.
_KEY = "afterturn"


def encode(state: BlockState, card: Card) -> bytes:
    tensors = {name: getattr(state, name) for name in _STATE} | {"vectors": card.vectors}
    about = {
        "format": FORMAT,
        "state": state.model_dump(exclude=set(_STATE)),
        "card": card.model_dump(exclude={"vectors"}),
    }
    contiguous = {name: np.ascontiguousarray(tensor, np.float32) for name, tensor in tensors.items()}
    return save(contiguous, metadata={_KEY: orjson.dumps(about).decode()})


def decode(data: bytes) -> tuple[BlockState, Card]:
    header = orjson.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    about, tensors = orjson.loads(header["__metadata__"][_KEY]), load(data)
    state = BlockState.model_validate(about["state"] | {name: tensors[name] for name in _STATE})
    return state, Card(**about["card"], vectors=tensors["vectors"])


def merge_cards(old: Card, new: Card, lessons: Collection[int]) -> Card:
    """The new cues, and the old ones of those `lessons` that have no new one."""
    wanted = set(lessons) - {cue.lesson for cue in new.cues}
    kept = [(cue, vectors) for cue, vectors in old.each() if cue.lesson in wanted]
    cues = [*(cue for cue, _ in kept), *new.cues]
    if kept and old.encoder != new.encoder:  # with no encoder's name, the gate embeds the cues itself
        return Card(cues=cues, encoder="", vectors=np.zeros((0, 0), np.float32))
    rows = [*(vectors for _, vectors in kept), new.vectors]
    return Card(cues=cues, encoder=new.encoder, vectors=np.concatenate(rows))
