"""The one copy of the base model, with what every job needs to run it."""

from dataclasses import dataclass
from pathlib import Path

from afterturn.actors.inference.model.decoder import Decoder
from afterturn.actors.inference.model.loading import configured_spec, load_model
from afterturn.actors.inference.model.network import Network
from afterturn.actors.inference.model.prefixes import Prefixes
from afterturn.actors.inference.model.template import Template
from afterturn.actors.inference.model.vocabulary import Vocabulary
from afterturn.schemas.config import Config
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

    @classmethod
    def load(cls, folder: Path, config: Config) -> "BaseModel":
        model, tokenizer, context = load_model(folder, config.runtime.dtype)
        network, template = Network(model), Template(tokenizer)
        budget = config.runtime.cache_megabytes * 2**20
        prefixes = Prefixes(network, budget * 3 // 8, template.tail)
        spec = configured_spec(network, config)
        return cls(network, template, prefixes, Decoder(network), Vocabulary(template), context, spec)
