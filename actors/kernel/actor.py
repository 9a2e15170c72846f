"""The kernel actor's Ray shell."""

import os

from afterturn.actors.runtime.service import Service
from afterturn.actors.runtime.shell import Shell
from afterturn.schemas.briefing import Briefing


class KernelActor(Shell):
    def build(self, briefing: Briefing) -> Service:
        from afterturn.actors.kernel.checks import EXACT_MLX
        from afterturn.actors.kernel.service import KernelService

        for name, value in EXACT_MLX.items():
            os.environ.setdefault(name, value)
        return KernelService(briefing)
