"""From loose matrices, or from several LoRAs, to one LoRA."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from afterturn.pipeline.export.formats.model import Model, plain_name
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lora import LoraSpec, Site
from afterturn.schemas.messages.weights import Weights


@dataclass(frozen=True)
class Pair:
    """Adds `scale * B @ A` to a site's weight."""

    site: Site
    a: Array
    b: Array
    scale: float


def pairs_of(weights: Weights) -> list[Pair]:
    return [Pair(site, a, b, weights.spec.scale) for site, a, b in weights.spec.pairs(weights.values)]


def joined(pairs: Sequence[Pair]) -> Weights:
    """Their sum, exactly: ranks at one site are laid side by side, and smaller ones are padded."""
    at: dict[Site, list[Pair]] = defaultdict(list)
    for pair in pairs:
        at[pair.site].append(pair)
    rank = max(sum(len(pair.a) for pair in own) for own in at.values())
    scale = max(abs(pair.scale) for pair in pairs)
    sites = sorted(at, key=lambda site: (site.layer, site.name))
    spec = LoraSpec(sites=sites, rank=rank, scale=scale, reach="all")
    values = np.zeros(spec.size, np.float32)
    for site, a, b in spec.pairs(values):
        used = sum(len(pair.a) for pair in at[site])
        a[:used] = np.concatenate([pair.a for pair in at[site]])
        b[:, :used] = np.concatenate([pair.b * (pair.scale / scale) for pair in at[site]], axis=1)
    return Weights(spec=spec, values=values)


def checked(site: Site, a: Array, b: Array, rank: int, scale: float) -> Pair:
    """A and B must already be `[rank, inputs]` and `[outputs, rank]`."""
    if (a.shape, b.shape) != ((rank, site.inputs), (site.outputs, rank)):
        raise InvalidInput(
            f"wrong shapes at {site.name}: A is {list(a.shape)} and B is {list(b.shape)}, but rank {rank} "
            f"on this model needs {[rank, site.inputs]} and {[site.outputs, rank]}"
        )
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        raise InvalidInput(f"the weights of {site.name} are not all finite")
    return Pair(site, a, b, scale)


def by_site(
    tensors: Mapping[str, Array], endings: tuple[str, str], targeted: Iterable[Site], model: Model
) -> dict[Site, tuple[Array, Array]]:
    """Both tensors of each targeted site. Every tensor must be one of those."""
    left = {plain_name(name): tensor for name, tensor in tensors.items()}
    known = {plain_name(site.name) + ending for site in model.sites for ending in endings}
    if strange := sorted(left.keys() - known):
        if not strange[0].endswith(endings):
            raise InvalidInput(f"unsupported variant: {_some(strange)} is no part of a plain LoRA")
        if any(part in strange[0] for part in ("lm_head", "embed")):
            raise InvalidInput(
                f"unsupported variant: a LoRA on the embeddings or the head ({_some(strange)})"
            )
        raise InvalidInput(f"{model.name} has no projection for {_some(strange)}")
    names = {site: [plain_name(site.name) + ending for ending in endings] for site in targeted}
    if missing := [name for both in names.values() for name in both if name not in left]:
        raise InvalidInput(f"missing tensors: {_some(missing)}")
    found = {site: (left.pop(a), left.pop(b)) for site, (a, b) in names.items()}
    if left:
        raise InvalidInput(f"adapter_config.json does not target {_some(sorted(left))}")
    if not found:
        raise InvalidInput("missing tensors: the adapter has none")
    return found


def _some(names: Sequence[str]) -> str:
    return names[0] + (f" (and {len(names) - 1} more)" if len(names) > 1 else "")
