"""The shapes that a config would train on a model, read from the headers of its weight files."""

import os
import re
from pathlib import Path

import orjson
from safetensors import safe_open

from afterturn.actors import hub
from afterturn.actors.kernel.workload import Workload
from afterturn.schemas.config import LoraConfig

_PROJECTION = re.compile(r"(.*\blayers\.(\d+)\..+)\.weight")
_NEVER_ADAPTED = re.compile(r"vision|visual|audio|\.experts\.")


def local_folder(model: str) -> Path | None:
    """None for a hub model that is not downloaded yet."""
    if model.startswith(("/", ".", "~")) or Path(model).exists():
        return hub.locate(model)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(model, "config.json")
    return Path(cached).parent if isinstance(cached, str) else None


def workload(folder: Path, lora: LoraConfig) -> Workload | None:
    """None if no tensor's name matches: mlx-lm renames those of some models as it loads them."""
    projections = _projections(folder)
    layers = sorted({layer for layer, _ in projections})
    if isinstance(lora.layers, int):
        layers = layers[-lora.layers :]
    elif isinstance(lora.layers, list):
        layers = [layer for layer in layers if layer in lora.layers or layer - len(layers) in lora.layers]
    widths = [
        width
        for (layer, name), width in projections.items()
        if layer in layers and any(each == "all" or name.endswith(f".{each}") for each in lora.targets)
    ]
    return Workload.of(widths, lora.rank) if widths else None


def _projections(folder: Path) -> dict[tuple[int, str], tuple[int, int]]:
    """Inputs and outputs, by layer and name."""
    shapes: dict[str, list[int]] = {}
    for path in folder.glob("model*.safetensors"):
        with safe_open(path, "numpy") as file:
            shapes |= {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
    quantization = orjson.loads((folder / "config.json").read_bytes()).get("quantization") or {}
    found = {}
    for tensor, shape in shapes.items():
        if (match := _PROJECTION.fullmatch(tensor)) and len(shape) == 2 and not _NEVER_ADAPTED.search(tensor):
            # Quantized weights are packed, and have a scale for each group of inputs.
            scales = shapes.get(f"{match[1]}.scales")
            inputs = scales[1] * quantization.get("group_size", 64) if scales else shape[1]
            found[int(match[2]), match[1]] = (inputs, shape[0])
    return found
