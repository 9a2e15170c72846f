"""Loading the base model, and choosing the sites that the config names."""

from pathlib import Path
from typing import Any

import mlx.core as mx
from mlx_lm import load

from afterturn.actors.inference.model.cpu import weights
from afterturn.actors.inference.model.network import Network
from afterturn.schemas.config import Config
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lora import LoraSpec, Site

_DEFAULT_CONTEXT = 8192


def load_model(folder: Path, dtype: str) -> tuple[Any, Any, int]:
    """The model, its tokenizer and its context length."""
    try:
        model, tokenizer, settings = load(str(folder), lazy=True, return_config=True)  # type: ignore[misc]
    except Exception as error:  # mlx-lm and transformers raise many kinds for a folder that they cannot read
        raise InvalidInput(f"mlx-lm cannot load the model in {folder}: {error}") from error
    if dtype != "model" and mx.default_device() == mx.cpu:  # where only float32 arithmetic is fast
        weights.hold(model)
    elif dtype == "float32":
        model.set_dtype(mx.float32)
    for layer in model.layers:  # one at a time, so that both dtypes are never in memory whole
        mx.eval(layer.parameters())
    mx.eval(model.parameters())
    mx.clear_cache()
    text_settings = settings.get("text_config", settings)
    return model, tokenizer, int(text_settings.get("max_position_embeddings", _DEFAULT_CONTEXT))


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
    for target in targets:
        if not any(_matches(site, target) for site in offered):
            names = ", ".join(sorted({site.name.rsplit(".", 1)[-1] for site in offered}))
            raise InvalidInput(
                f"{section}.targets: {target!r} matches no projection in the chosen layers, "
                f"which have: {names}"
            )
    return [site for site in offered if any(_matches(site, target) for target in targets)]


def _matches(site: Site, target: str) -> bool:
    return target == "all" or f".{site.name}".endswith(f".{target}")


def chosen_layers(layers: int | list[int] | str, depth: int, section: str) -> set[int]:
    if isinstance(layers, str):
        return set(range(depth))
    if isinstance(layers, int):
        return set(range(max(depth - layers, 0), depth))
    for layer in layers:
        if not -depth <= layer < depth:
            raise InvalidInput(f"{section}.layers: there is no layer {layer}; the model has 0 to {depth - 1}")
    return {layer % depth for layer in layers}
