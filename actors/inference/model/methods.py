"""What the methods other than LoRA add to a pass of the model, given their tensors by name."""

from typing import Any

import mlx.core as mx

Tensors = dict[str, mx.array]


def unit(states: mx.array) -> mx.array:
    """A model's residual stream can be any size, so what reads it gets it normalized."""
    return mx.fast.rms_norm(states.astype(mx.float32), None, 1e-6)


def after_bottleneck(tensors: Tensors, scale: float, layer: int, states: mx.array) -> mx.array:
    """`h + scale * up(silu(down(norm(h))))`, after a whole layer."""
    name = f"bottleneck.{layer}"
    if f"{name}.down.weight" not in tensors:
        return states
    narrow = unit(states) @ tensors[f"{name}.down.weight"].T + tensors[f"{name}.down.bias"]
    change = (narrow * mx.sigmoid(narrow)) @ tensors[f"{name}.up.weight"].T + tensors[f"{name}.up.bias"]
    return states + (scale * change).astype(states.dtype)


def lay_prefix(tensors: Tensors, cache: list[Any], rows: int, dtype: mx.Dtype) -> None:
    """Trained keys and values go into an empty cache, as if tokens had come before the prompt."""
    for index, layer in enumerate(cache):
        if f"prefix.{index}.keys" in tensors and layer.keys is None:
            pair = (tensors[f"prefix.{index}.{part}"].astype(dtype) for part in ("keys", "values"))
            layer.update_and_fetch(*(mx.broadcast_to(each, (rows, *each.shape)) for each in pair))
