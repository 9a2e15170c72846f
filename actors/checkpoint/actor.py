"""The checkpoint actor's Ray shell."""

from afterturn.actors.runtime.service import Service
from afterturn.actors.runtime.shell import Shell
from afterturn.schemas.briefing import Briefing


class CheckpointActor(Shell):
    def build(self, briefing: Briefing) -> Service:
        from afterturn.actors.checkpoint.service import CheckpointService

        return CheckpointService(briefing)
