"""The folders that jit-lora's Neural Engine trainer saves: an .npy file for each matrix."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, PositiveInt

from afterturn.pipeline.export.formats import files
from afterturn.pipeline.export.formats.model import Model
from afterturn.pipeline.export.formats.pairs import Pair, checked
from afterturn.schemas.errors import InvalidInput

CONFIG = "adapter_meta.json"
# It stores no alpha. This is its default.
ALPHA = 32.0


class _Settings(BaseModel):
    n_layers: PositiveInt
    rank: PositiveInt
    targets: Annotated[list[str], Field(min_length=1)]


def read(config: Path, model: Model, alpha: float) -> list[Pair]:
    settings, pairs = files.read_settings(config, _Settings), []
    if settings.n_layers != model.depth:
        raise InvalidInput(
            f"wrong base model: the adapter has {settings.n_layers} layers; {model.name} has {model.depth}"
        )
    for target in dict.fromkeys(settings.targets):
        sites = [site for site in model.sites if site.name.endswith(f".{target}")]
        if len({site.layer for site in sites}) != model.depth or len(sites) != model.depth:
            raise InvalidInput(f"{model.name} does not have one projection called {target!r} in each layer")
        for site in sites:
            paths = [config.parent / target / f"{matrix}_{site.layer:03}.npy" for matrix in "AB"]
            if missing := [path for path in paths if not path.exists()]:
                raise InvalidInput(f"missing tensors: there is no {missing[0]}")
            a, b = map(files.read_array, paths)
            pairs.append(checked(site, a, b, settings.rank, alpha / settings.rank))
    return pairs
