"""What the formats need to know of the base model, read from its folder without loading it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from safetensors import safe_open

from afterturn.actors import hub
from afterturn.pipeline.export.formats.files import read_json
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lora import Site
from afterturn.schemas.versions import ModelIdentity

_CACHED = re.compile(r"models--([^/]+?)--([^/]+)/snapshots/([0-9a-f]+)/?$")


@dataclass(frozen=True)
class Model:
    identity: ModelIdentity
    folder: Path
    # Every projection that a LoRA can adapt.
    sites: Sequence[Site]

    @cached_property
    def config(self) -> dict[str, Any]:
        return read_json(self.folder / "config.json")

    @property
    def text_config(self) -> dict[str, Any]:
        return dict(self.config.get("text_config") or self.config)

    @property
    def architecture(self) -> str:
        return str(self.config.get("model_type"))

    @property
    def depth(self) -> int:
        return max(site.layer for site in self.sites) + 1

    @property
    def name(self) -> str:
        """The hub's name, even for a folder in the hub's cache."""
        return _hub_name(self.identity.name)

    @property
    def revision(self) -> str | None:
        found = _CACHED.search(str(self.folder))
        return found[3] if found else None

    @cached_property
    def stored(self) -> dict[str, tuple[str, list[int]]]:
        """Each tensor's name and shape in the checkpoint, under its `plain_name`."""
        found = {}
        for path in sorted(self.folder.glob("model*.safetensors")):
            with safe_open(path, "numpy") as file:
                for name in file.keys():  # noqa: SIM118 (it is no mapping)
                    found[plain_name(name)] = name, file.get_slice(name).get_shape()
        return found

    @property
    def is_quantized(self) -> bool:
        return any(name.endswith(".scales") for name in self.stored)

    @property
    def mlx_only_tensor(self) -> str | None:
        """One that MLX's converter has rearranged: stacked experts, or a convolution."""
        for name, shape in self.stored.values():
            if (
                name.endswith(".weight")
                and len(shape) == 3
                and ("conv" not in name or shape[2] == 1 < shape[1])
            ):
                return name
        return None

    def check_stored_whole(self, sites: Sequence[Site], format: str) -> None:
        """mlx-lm splits, joins or transposes the weights of some architectures as it loads them."""
        for site in sites:
            name = plain_name(site.name)
            _, shape = self.stored.get(f"{name}.weight", ("", []))
            packed = f"{name}.scales" in self.stored and shape[:1] == [site.outputs]
            if not packed and shape != [site.outputs, site.inputs]:
                raise InvalidInput(
                    f"the {format} format cannot hold {site.name}: this {self.architecture} checkpoint "
                    "stores that projection in another form. The mlx format can"
                )

    def is_called(self, name: str) -> bool:
        """A folder that is here is told by its weights. Otherwise names must agree, whoever hosts them."""
        try:
            folder = Path(name).expanduser()
            if any(folder.glob("model*.safetensors")):
                return hub.identify(name, folder).fingerprint == self.identity.fingerprint
        except (OSError, RuntimeError, ValueError):  # it was a path on another machine
            pass
        return _last_part(name) == _last_part(self.name)


def plain_name(name: str) -> str:
    """The same for mlx-lm, transformers and checkpoints, which each nest a text model in their own way."""
    return name.replace("language_model.", "", 1)


def within_layer(site: Site) -> str:
    """Such as `mlp.down_proj`."""
    return site.name.split(f".{site.layer}.", 1)[-1]


def _hub_name(name: str) -> str:
    found = _CACHED.search(name)
    return f"{found[1]}/{found[2]}" if found else name


def _last_part(name: str) -> str:
    return _hub_name(name.strip().replace("\\", "/")).rstrip("/").rsplit("/", 1)[-1].casefold()
