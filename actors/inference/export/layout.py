"""An MLX copy of Qwen3.5 differs from the original in more than names. This undoes that."""

import mlx.core as mx

# transformers stores these gains less one.
_SHIFTED = ("input_layernorm", "post_attention_layernorm", "model.norm", "q_norm", "k_norm")
_PREFIXES = {
    "language_model.model.": "model.language_model.",
    "language_model.lm_head.": "lm_head.",
    "vision_tower.": "model.visual.",
}


def as_transformers(name: str, value: mx.array) -> tuple[str, mx.array]:
    """mlx-lm reads this layout too."""
    if name.endswith(("conv1d.weight", "patch_embed.proj.weight")):  # MLX has the channels last
        value = mx.contiguous(mx.moveaxis(value, -1, 1))
    elif name.startswith("language_model.") and name.removesuffix(".weight").endswith(_SHIFTED):
        value = value - 1
    for ours, theirs in _PREFIXES.items():
        if name.startswith(ours):
            return theirs + name.removeprefix(ours), value
    return name, value
