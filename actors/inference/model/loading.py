"""Loading the base model, and choosing the sites that the config names."""

from pathlib import Path
from typing import Any

import mlx.core as mx
import mlx.nn as nn
from mlx_lm import load
from mlx_lm.utils import maybe_set_recommended_wired_limit

from afterturn.actors.inference.model.cpu import weights
from afterturn.actors.inference.model.network import Network
from afterturn.schemas.config import Config
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lora import LoraSpec, Site

_DEFAULT_CONTEXT = 8192
# Weights that share a scale, in 8 bits.
_GROUP = 64
# For a model that has no "down_proj": its other names, and then attention's output, since a mixture of
# experts has no one MLP to adapt.
_IN_PLACE_OF_DOWN_PROJ = (
    *("w2", "fc2", "mlp.c_proj", "dense_4h_to_h", "output_linear"),
    *("o_proj", "out_proj", "wo", "dense"),
)


def load_model(folder: Path, dtype: str) -> tuple[Any, Any, int]:
    """The model, its tokenizer and its context length."""
    maybe_set_recommended_wired_limit()  # else macOS pages out the weights of a large model between replies
    try:
        model, tokenizer, settings = load(str(folder), lazy=True, return_config=True)  # type: ignore[misc]
    except Exception as error:  # mlx-lm and transformers raise many kinds for a folder that they cannot read
        raise InvalidInput(f"mlx-lm cannot load the model in {folder}: {error}") from error
    if dtype == "int8":
        if mx.default_device() == mx.cpu:  # so that each group's scale is not rounded too
            model.set_dtype(mx.float32)
        nn.quantize(model, _GROUP, 8, class_predicate=_can_be_quantized)
    if dtype != "model" and mx.default_device() == mx.cpu:  # where only float32 arithmetic is fast
        weights.hold(model)
    elif dtype == "float32":
        model.set_dtype(mx.float32)
    for layer in model.layers:  # one at a time, so that both dtypes are never in memory whole
        weights.settle(layer)
    weights.settle(model)
    mx.clear_cache()
    text_settings = settings.get("text_config", settings)
    return model, tokenizer, int(text_settings.get("max_position_embeddings", _DEFAULT_CONTEXT))


def _can_be_quantized(_: str, module: Any) -> bool:
    """A mixture's experts are left out: on a CPU, MLX multiplies by them far more slowly in 8 bits."""
    return type(module) in (nn.Linear, nn.Embedding) and module.weight.shape[-1] % _GROUP == 0


def configured_spec(network: Network, config: Config) -> LoraSpec:
    lora = config.lora
    return LoraSpec(
        sites=chosen_sites(network, chosen_layers(lora.layers, network.depth, "lora"), lora.targets, "lora"),
        rank=lora.rank,
        scale=lora.alpha / lora.rank,
        reach="all" if config.gate == "always" else "reply",
    )


def chosen_sites(network: Network, layers: set[int], targets: list[str], section: str) -> list[Site]:
    offered = [site for site in network.sites if site.layer in layers]
    chosen: set[Site] = set()
    for target in targets:
        found = [site for site in offered if site.matches(target)]
        if not found and target == "down_proj":
            found = [site for layer in layers for site in _in_place_of_down_proj(offered, layer)]
        if not found:
            names = ", ".join(sorted({site.name.rsplit(".", 1)[-1] for site in offered}))
            raise InvalidInput(
                f"{section}.targets: {target!r} matches no projection in the chosen layers, "
                f"which have: {names}"
            )
        chosen.update(found)
    return [site for site in offered if site in chosen]


def _in_place_of_down_proj(sites: list[Site], layer: int) -> list[Site]:
    own = [site for site in sites if site.layer == layer]
    named = ([site for site in own if site.matches(name)] for name in _IN_PLACE_OF_DOWN_PROJ)
    return next(filter(None, named), [])


def chosen_layers(layers: int | list[int] | str, depth: int, section: str) -> set[int]:
    if isinstance(layers, str):
        return set(range(depth))
    if isinstance(layers, int):
        return set(range(max(depth - layers, 0), depth))
    for layer in layers:
        if not -depth <= layer < depth:
            raise InvalidInput(f"{section}.layers: there is no layer {layer}; the model has 0 to {depth - 1}")
    return {layer % depth for layer in layers}
