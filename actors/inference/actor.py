"""The inference actor's Ray shell."""

from afterturn.actors.inference.model import cpu
from afterturn.actors.inference.model.imports import without_pytorch
from afterturn.actors.runtime.service import Service
from afterturn.actors.runtime.shell import Shell
from afterturn.schemas.briefing import Briefing


class InferenceActor(Shell):
    def build(self, briefing: Briefing) -> Service:
        cpu.prepare(briefing.config.runtime.threads or None)  # before MLX is imported
        without_pytorch()
        from afterturn.actors.inference.service import InferenceService

        return InferenceService(briefing)
