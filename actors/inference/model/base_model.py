"""The one copy of the base model, with what every job needs to run it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from afterturn.actors.inference.model import primer
from afterturn.actors.inference.model.decoder import Decoder
from afterturn.actors.inference.model.loading import configured_spec, load_model
from afterturn.actors.inference.model.network import Lora, Network
from afterturn.actors.inference.model.prefixes import Prefixes
from afterturn.actors.inference.model.template import Template
from afterturn.actors.inference.model.vocabulary import Vocabulary
from afterturn.schemas.config import Config
from afterturn.schemas.details import BLANK
from afterturn.schemas.lora import LoraSpec


@dataclass(frozen=True)
class BaseModel:
    network: Network
    template: Template
    prefixes: Prefixes
    decoder: Decoder
    vocabulary: Vocabulary
    context: int
    spec: LoraSpec
    primer: Lora | None

    @classmethod
    def load(cls, folder: Path, config: Config, fingerprint: str = "") -> "BaseModel":
        model, tokenizer, context = load_model(folder, config.runtime.dtype)
        network, template = Network(model, config.runtime.dtype != "float32"), Template(tokenizer)
        budget = config.runtime.cache_megabytes * 2**20
        prefixes = Prefixes(network, budget * 3 // 8, template.tail)
        spec, own = configured_spec(network, config), primer.shipped(fingerprint)
        return cls(network, template, prefixes, Decoder(network), Vocabulary(template), context, spec, own)

    @cached_property
    def blanks(self) -> list[int]:
        """The tokens with which the primer begins one."""
        return [self.template.answer(start + BLANK)[0] for start in ("", " ")]

    def primed(self, loras: Sequence[Lora], wanted: bool = False) -> list[Lora]:
        """With the primer, if the model has one, and it is wanted or one of these rests on it."""
        wanted = wanted or any(lora.spec.primed for lora in loras)
        return [*loras, self.primer] if wanted and self.primer else list(loras)
