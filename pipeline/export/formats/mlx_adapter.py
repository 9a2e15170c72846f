"""mlx-lm's adapters. A and B are stored transposed, and the scale is not divided by the rank."""

from pathlib import Path

from pydantic import BaseModel, FiniteFloat, PositiveInt

from afterturn.pipeline.export.formats import files
from afterturn.pipeline.export.formats.model import Model, within_layer
from afterturn.pipeline.export.formats.pairs import Pair, by_site, checked, pairs_of
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lora import Site
from afterturn.schemas.messages.weights import Weights

CONFIG = "adapter_config.json"
TENSORS = "adapters.safetensors"

_ENDINGS = (".lora_a", ".lora_b")
_VARIANTS = {"dora": "DoRA", "full": "full fine-tuning"}


class _Parameters(BaseModel):
    rank: PositiveInt
    scale: FiniteFloat
    keys: list[str] | None = None


class _Settings(BaseModel):
    num_layers: int
    lora_parameters: _Parameters


def read(config: Path, tensors: Path, model: Model) -> list[Pair]:
    if (kind := str(files.read_json(config).get("fine_tune_type") or "lora").strip().lower()) != "lora":
        raise InvalidInput(f"unsupported variant: {_VARIANTS.get(kind, kind)} (fine_tune_type in {CONFIG})")
    settings = files.read_settings(config, _Settings)
    lora = settings.lora_parameters
    found = by_site(
        files.read_tensors(tensors), _ENDINGS, _targeted(model, settings.num_layers, lora.keys), model
    )
    return [checked(site, a.T, b.T, lora.rank, lora.scale) for site, (a, b) in found.items()]


def write(folder: Path, weights: Weights, model: Model) -> None:
    spec, tensors = weights.spec, dict[str, Array]()
    for pair in pairs_of(weights):
        tensors |= {pair.site.name + _ENDINGS[0]: pair.a.T, pair.site.name + _ENDINGS[1]: pair.b.T}
    layers = model.depth - min(site.layer for site in spec.sites)
    keys = sorted({within_layer(site) for site in spec.sites})
    if set(_targeted(model, layers, keys)) != set(spec.sites):  # whole paths can name any set of sites
        keys = [site.name for site in spec.sites]
    parameters = {"rank": spec.rank, "scale": spec.scale, "dropout": 0.0, "keys": keys}
    settings = {"model": model.name, "fine_tune_type": "lora", "num_layers": layers}
    files.write_json(folder / CONFIG, settings | {"lora_parameters": parameters})
    files.write_tensors(folder / TENSORS, tensors, "mlx")


def _targeted(model: Model, layers: int, keys: list[str] | None) -> list[Site]:
    lowest = model.depth - layers if layers > 0 else 0
    return [
        site
        for site in model.sites
        if (site.layer >= lowest and (keys is None or within_layer(site) in keys))
        or site.name in (keys or [])
    ]
