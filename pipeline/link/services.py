"""What every kind of work in the launcher needs in order to reach the actors."""

from dataclasses import dataclass

from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.link.metrics import Metrics
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.lora import LoraSpec


@dataclass
class Services:
    briefing: Briefing
    # The LoRA that the config asks for, on this model.
    spec: LoraSpec
    link: Link
    metrics: Metrics
    ledger: Ledger
