"""The jobs of an export: ReadCandidate and Probe."""

import hashlib

import numpy as np

from afterturn.actors.inference.export.probing import probe
from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.network import Lora
from afterturn.actors.inference.model.work import Work
from afterturn.actors.inference.training.jobs import Training
from afterturn.actors.runtime.service import reply
from afterturn.schemas.messages.weights import Probe, ReadCandidate, Weights
from afterturn.schemas.wire import Ticket


class ExportJobs:
    def __init__(self, base: BaseModel, training: Training) -> None:
        self._base = base
        self._training = training

    def job(self, message: ReadCandidate | Probe, ticket: Ticket | None) -> Work[None]:
        match message:
            case ReadCandidate():
                yield reply(ticket, self._weights(message))
            case Probe():
                work = probe(self._base, _named(message.weights), message.exam)
                yield reply(ticket, (yield from work))

    def _weights(self, request: ReadCandidate) -> Weights:
        """From this actor's own copy, since the optimizer's slot may be on another machine."""
        lora = self._training.candidate(request.attempt, request.revision).lora
        matrices = [np.asarray(each).ravel() for site in lora.spec.sites for each in lora.pairs[site.name]]
        return Weights(spec=lora.spec, values=np.concatenate(matrices))


def _named(weights: Weights | None) -> list[Lora]:
    if weights is None:
        return []
    return [
        Lora(
            weights.spec, weights.values, weights.spec.shape + hashlib.sha256(weights.values.data).hexdigest()
        )
    ]
