"""llama.cpp's LoRA files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from afterturn.pipeline.export.formats.model import Model, within_layer
from afterturn.pipeline.export.formats.pairs import pairs_of
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lora import Site
from afterturn.schemas.messages.weights import Weights

FILE = "adapter.gguf"

# Only what llama.cpp's converter is known to store as it is, or as `_interleaved` does.
_ARCHITECTURES = {
    "llama": "llama",
    "mistral": "llama",
    "qwen2": "qwen2",
    "qwen3": "qwen3",
    "qwen3_5": "qwen35",
    "gemma": "gemma",
    "gemma2": "gemma2",
    "gemma3": "gemma3",
    "gemma3_text": "gemma3",
}
_PROJECTIONS = {
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


def check(sites: Sequence[Site], model: Model) -> None:
    if model.architecture not in _ARCHITECTURES:
        raise InvalidInput(
            f"the gguf format cannot hold an adapter for the {model.architecture} architecture, only for "
            f"{', '.join(_ARCHITECTURES)}. Export it as merged, and convert that"
        )
    for site in sites:
        if within_layer(site) not in _PROJECTIONS:
            raise InvalidInput(
                f"the gguf format cannot hold {site.name}, only {', '.join(_PROJECTIONS)}. "
                "Export it as merged, and convert that"
            )


def write(folder: Path, weights: Weights, model: Model) -> None:
    import gguf  # here, because every launch would wait for it

    architecture, config = _ARCHITECTURES[model.architecture], model.text_config
    writer = gguf.GGUFWriter(folder / FILE, architecture)
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, weights.spec.scale * weights.spec.rank)
    writer.add_base_model_count(1)
    writer.add_base_model_name(0, model.name)
    if model.revision:
        writer.add_base_model_version(0, model.revision)
    for pair in pairs_of(weights):
        projection, b = _PROJECTIONS[within_layer(pair.site)], pair.b
        if architecture == "llama" and projection in ("attn_q", "attn_k"):
            shared = config.get("num_key_value_heads") if projection == "attn_k" else None
            b = _interleaved(b, shared or config["num_attention_heads"])
        for ending, matrix in (("lora_a", pair.a), ("lora_b", b)):
            writer.add_tensor(f"blk.{pair.site.layer}.{projection}.weight.{ending}", np.array(matrix))
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _interleaved(rows: Array, heads: int) -> Array:
    """Llama's rotary pairs are a head's two halves in transformers, and neighbours in llama.cpp."""
    return rows.reshape(heads, 2, -1, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)
