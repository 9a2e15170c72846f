"""The kernel actor's Ray shell."""

from afterturn.actors.runtime.service import Service
from afterturn.actors.runtime.shell import Shell
from afterturn.schemas.briefing import Briefing


class KernelActor(Shell):
    def build(self, briefing: Briefing) -> Service:
        from afterturn.actors.kernel.service import KernelService

        return KernelService(briefing)
