"""The optimizer actor's Ray shell."""

from afterturn.actors.runtime.service import Service
from afterturn.actors.runtime.shell import Shell
from afterturn.schemas.briefing import Briefing


class OptimizerActor(Shell):
    def build(self, briefing: Briefing) -> Service:
        from afterturn.actors.optimizer.service import OptimizerService

        return OptimizerService(briefing)
