"""What each method trains on this model, and the values that it starts from."""

import itertools
import math
from collections.abc import Generator, Sequence

import mlx.core as mx
import numpy as np

from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.loading import chosen_layers, chosen_sites
from afterturn.actors.inference.model.methods import Tensors
from afterturn.actors.inference.model.network import Lora, Network, Pass
from afterturn.actors.inference.training import heads
from afterturn.actors.inference.training.trainer import Trainer
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Example, Turn
from afterturn.schemas.lora import HEAD, Head, LoraSpec, Tensor
from afterturn.schemas.messages.runs import Setup

# A prefix starts as the keys and values of real text, since random ones would derail the model.
_OPENING = "You are a careful assistant. Read each message closely, and answer it in the way that is asked."


def spec_of(base: BaseModel, setup: Setup, width: int) -> LoraSpec:
    network, method = base.network, setup.method
    layers = chosen_layers(method.chosen_layers, network.depth, "method")
    sites, extras = [], []
    match method.kind:
        case "lora":
            sites = chosen_sites(network, layers, method.targets, "method")
        case "bottleneck":
            for layer in sorted(layers):
                extras += _linear(f"bottleneck.{layer}.down", width, method.rank, layer)
                extras += _linear(f"bottleneck.{layer}.up", method.rank, width, layer)
        case "prefix":
            for name, value in _prefix(base, method.rank).items():
                extras.append(
                    Tensor(name=name, shape=list(value.shape), layer=int(name.split(".")[1]), decays=False)
                )
        case "full":
            extras = _weights(network, layers, with_outer=method.chosen_layers == "all")
    return LoraSpec(
        sites=sites,
        rank=method.rank,
        scale=(method.alpha or 2.0 * method.rank) / method.rank,
        reach="all",
        method=method.kind,
        extras=[*extras, *(tensor for head in setup.heads for tensor in _head(head, width))],
        heads=setup.heads,
    )


def first_values(base: BaseModel, spec: LoraSpec, seed: int) -> Array:
    """A whole buffer. The LoRA pairs are the optimizer's to draw, and the heads need samples."""
    flat, random = np.zeros(spec.size, np.float32), np.random.default_rng(seed)
    prefix, weights = _prefix(base, spec.rank) if spec.method == "prefix" else {}, base.network.weights
    for tensor, values in spec.tensors(flat):
        if tensor.name in prefix:
            values[:] = np.asarray(prefix[tensor.name].astype(mx.float32))
        elif tensor.name in weights:
            values[:] = np.asarray(weights.read(tensor.name).astype(mx.float32))
        elif tensor.name.endswith(".down.weight") and not tensor.name.startswith(HEAD):
            values[:] = random.uniform(-1, 1, values.shape) / math.sqrt(values.shape[1])
    return flat


def calibrate_heads(
    trainer: Trainer, spec: LoraSpec, flat: Array, samples: Sequence[Example]
) -> Generator[None, None, None]:
    """Sets each head's scale and prior in `flat`."""
    values = {tensor.name: view for tensor, view in spec.tensors(flat)}
    for head in spec.heads:
        lora, features, labels = Lora(spec, flat), [], []
        for [batch] in (
            yield from trainer.prepare([each for each in samples if each.head == head.name], lora)
        ):
            features.append(np.asarray(heads.pooled(head, trainer.hidden(batch, lora), batch.rows)))
            labels += [row.labels for row in batch.rows]
            yield
        heads.calibrate(head, values, np.concatenate(features), np.array(labels))


def _linear(name: str, inputs: int, outputs: int, layer: int | None) -> list[Tensor]:
    return [
        Tensor(name=f"{name}.weight", shape=[outputs, inputs], layer=layer),
        Tensor(name=f"{name}.bias", shape=[outputs], layer=layer, decays=False),
    ]


def _head(head: Head, width: int) -> list[Tensor]:
    name, inputs = f"{HEAD}{head.name}", width * (1 + head.context)
    fixed = [Tensor(name=f"{name}.{part}", shape=[inputs], decays=False) for part in ("centre", "gain")]
    return [*_linear(name, inputs, len(head.labels), None), *fixed]


def _prefix(base: BaseModel, length: int) -> Tensors:
    opening = itertools.cycle(base.template.prompt([Turn(role="user", content=_OPENING)]))
    cache = base.network.new_cache()
    base.network.logits(mx.array([list(itertools.islice(opening, length))]), cache, Pass())
    found = {
        f"prefix.{index}.{part}": getattr(layer, part)[0, :, :length]
        for index, layer in enumerate(cache)
        for part in ("keys", "values")
        if hasattr(layer, "update_and_fetch") and layer.keys is not None
    }
    if not found:
        raise InvalidInput("prefix tuning needs attention layers, and this model has none")
    return found


def _weights(network: Network, layers: set[int], with_outer: bool) -> list[Tensor]:
    tensors = []
    for name, value in network.weights.items():
        layer = network.layer_of(name)
        if layer in layers or (layer is None and with_outer):
            if not mx.issubdtype(value.dtype, mx.floating):
                raise InvalidInput(
                    "a quantized model cannot be fully fine-tuned: use another method or model"
                )
            tensors.append(Tensor(name=name, shape=list(value.shape), layer=layer, decays=value.ndim > 1))
    return tensors
