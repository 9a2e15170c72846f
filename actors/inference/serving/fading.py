"""A studied block acts on a reply only until its details are there. The model then reads them for itself."""

from collections.abc import Callable, Sequence

from afterturn.actors.inference.model.network import Lora
from afterturn.schemas.details import has_served


def still_acting(loras: Sequence[Lora], asked: str, reply: Callable[[], str]) -> Sequence[Lora]:
    if not any(lora.spec.details for lora in loras):
        return loras
    text = reply()
    return [lora for lora in loras if not has_served(lora.spec.details, asked, text)]
