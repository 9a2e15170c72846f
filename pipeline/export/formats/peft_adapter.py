"""PEFT's LoRA adapters, which vLLM reads too."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, FiniteFloat, PositiveInt

from afterturn.pipeline.export.formats import files
from afterturn.pipeline.export.formats.model import Model, plain_name
from afterturn.pipeline.export.formats.pairs import Pair, by_site, checked, pairs_of
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lora import Site
from afterturn.schemas.messages.weights import Weights

T = TypeVar("T")

CONFIG = "adapter_config.json"
TENSORS = "adapter_model.safetensors"

_PREFIX = "base_model.model."
_ENDINGS = (".lora_A.weight", ".lora_B.weight")
# Settings under which an adapter computes something else than a plain LoRA.
_VARIANTS = {
    "use_dora": "DoRA",
    "use_qalora": "QA-LoRA",
    "use_bdlora": "block-diagonal LoRA",
    "alora_invocation_tokens": "activated LoRA",
    "arrow_config": "Arrow routing",
    "lora_bias": "a LoRA with a bias",
    "modules_to_save": "whole trained modules",
    "trainable_token_indices": "trained embeddings",
    "layer_replication": "replicated layers",
    "target_parameters": "a LoRA on bare parameters",
}
# These subtract the LoRA's start from the base model's weights, so the adapter fits only that copy.
_CHANGES_THE_BASE = ("pissa", "olora", "corda", "loftq", "lora_ga")


class _Settings(BaseModel):
    r: PositiveInt
    lora_alpha: FiniteFloat
    target_modules: list[str] | str
    use_rslora: bool | None = None
    exclude_modules: list[str] | str | None = None
    layers_to_transform: list[int] | int | None = None
    rank_pattern: dict[str, PositiveInt] | None = None
    alpha_pattern: dict[str, FiniteFloat] | None = None

    def targets(self, name: str, layer: int) -> bool:
        chosen = self.layers_to_transform
        layers = [chosen] if isinstance(chosen, int) else chosen
        in_layers = not layers or layer in layers or name in self.target_modules
        return (
            in_layers and _named(name, self.target_modules) and not _named(name, self.exclude_modules or [])
        )


def read(config: Path, tensors: Path, model: Model) -> list[Pair]:
    _refuse_variants(files.read_json(config))
    settings, pairs = files.read_settings(config, _Settings), []
    stored = {name.removeprefix(_PREFIX): tensor for name, tensor in files.read_tensors(tensors).items()}
    # An adapter may have been made for the text model alone.
    whole = any("language_model." in name for name in stored)

    def path(site: Site) -> str:
        return _module(site, model) if whole else plain_name(site.name)

    try:
        targeted = [site for site in model.sites if settings.targets(path(site), site.layer)]
        for site, (a, b) in by_site(stored, _ENDINGS, targeted, model).items():
            rank = _patterned(path(site), settings.rank_pattern, settings.r)
            alpha = _patterned(path(site), settings.alpha_pattern, settings.lora_alpha)
            pairs.append(
                checked(site, a, b, rank, alpha / (math.sqrt(rank) if settings.use_rslora else rank))
            )
    except re.error as error:
        raise InvalidInput(f"{config}: {error.pattern!r} is no regular expression: {error}") from None
    return pairs


def write(folder: Path, weights: Weights, model: Model) -> None:
    spec, tensors = weights.spec, dict[str, Array]()
    for pair in pairs_of(weights):
        name = _PREFIX + _module(pair.site, model)
        tensors |= {name + _ENDINGS[0]: pair.a, name + _ENDINGS[1]: pair.b}
    alpha = spec.scale * spec.rank
    settings = _Settings(
        r=spec.rank,
        lora_alpha=alpha,
        target_modules=sorted({site.name.rsplit(".", 1)[-1] for site in spec.sites}),
        layers_to_transform=sorted({site.layer for site in spec.sites}),
    )
    short = {site for site in model.sites if settings.targets(site.name, site.layer)}
    if short != set(spec.sites) or "text_config" in model.config:  # a vision tower has such names too
        settings.target_modules = [_module(site, model) for site in spec.sites]
        settings.layers_to_transform = None
    about = {"peft_type": "LORA", "task_type": "CAUSAL_LM", "base_model_name_or_path": model.name}
    fixed = {"revision": model.revision, "bias": "none", "lora_dropout": 0.0, "inference_mode": True}
    whole = {"lora_alpha": int(alpha)} if alpha.is_integer() else {}  # some readers take only an integer
    files.write_json(folder / CONFIG, about | fixed | settings.model_dump(exclude_none=True) | whole)
    files.write_tensors(folder / TENSORS, tensors, "pt")


def _module(site: Site, model: Model) -> str:
    """Its path in the whole model. vLLM would load the text model's own paths, and ignore them."""
    if "text_config" in model.config:
        return plain_name(site.name).replace("model.", "model.language_model.", 1)
    return plain_name(site.name)


def _refuse_variants(values: Mapping[str, Any]) -> None:
    start = str(values.get("init_lora_weights"))
    found = {key: name for key, name in _VARIANTS.items() if values.get(key)}
    if str(values.get("peft_type") or "LORA").strip().upper() != "LORA":
        found = {"peft_type": str(values["peft_type"])}
    elif values.get("task_type") not in (None, "CAUSAL_LM"):
        found = {"task_type": f"an adapter for {values['task_type']}"}
    elif values.get("bias") not in (None, "none"):
        found["bias"] = "trained biases"
    elif start.lower().startswith(_CHANGES_THE_BASE):
        found["init_lora_weights"] = f"{start}, which changes the base model's weights"
    for key, name in found.items():
        raise InvalidInput(f"unsupported variant: {name} ({key} in {CONFIG})")


def _named(name: str, modules: list[str] | str) -> bool:
    if isinstance(modules, str):
        return modules == "all-linear" or bool(re.fullmatch(modules, name))
    return any(f".{name}".endswith(f".{each}") for each in modules)


def _patterned(name: str, patterns: Mapping[str, T] | None, default: T) -> T:
    matches = (value for key, value in (patterns or {}).items() if re.fullmatch(rf"(?:.*\.)?(?:{key})", name))
    return next(matches, default)
