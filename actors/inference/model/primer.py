"""A small model's primer: a LoRA that has it do a task with a fact at once, where it would refuse or ramble.

It holds no fact. Where a reply needs one that the prompt lacks it writes a blank, which a studied block
fills. benchmarks/primer_fit.py fits it. Stored blocks rest on it, so a released primer must never change.
"""

from importlib import resources

import numpy as np
from safetensors.numpy import load, save

from afterturn.actors.inference.model.taps import Lora
from afterturn.schemas.base import Array
from afterturn.schemas.lora import LoraSpec


def file_name(fingerprint: str) -> str:
    return f"primers/{fingerprint[:16]}.safetensors"


def shipped(fingerprint: str) -> Lora | None:
    """Most models have none."""
    file = resources.files(__package__).joinpath(file_name(fingerprint))
    if not file.is_file():
        return None
    stored = load(file.read_bytes())
    spec = LoraSpec.model_validate_json(stored["spec"].tobytes())
    return Lora(spec, stored["weights"].astype(np.float32), "primer")


def as_file(spec: LoraSpec, weights: Array) -> bytes:
    text = spec.model_dump_json(exclude_defaults=True).encode()
    return save({"spec": np.frombuffer(text, np.uint8), "weights": weights.astype(np.float16)})
