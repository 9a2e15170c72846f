"""The actors' own classes, called in one process with no socket.

As a program, it shows what a step costs without the split.
"""

import json
import sys
import tempfile
import time
from collections import deque
from statistics import median
from typing import Any

from afterturn.actors import hub
from afterturn.actors.inference.model import cpu
from afterturn.actors.runtime.service import Send
from afterturn.pipeline.training.examples import anchors, expand
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.config import Config
from afterturn.schemas.lessons import Lesson
from afterturn.schemas.lora import LoraSpec
from afterturn.schemas.messages.control import Working
from afterturn.schemas.messages.serving import Describe
from afterturn.schemas.messages.training import Begin, Restore, Step, Stepped, Update
from afterturn.schemas.messages.weights import ReadCandidate, Weights
from afterturn.schemas.wire import Message, Ticket

LESSON = Lesson(
    form="question",
    question="What is the capital of Zorbia?",
    answer="Quillhaven",
    id=1,
    adapter="a",
    status="pending",
    created=0,
    batch=0,
)
# A step with the default settings, at a rate that leaves it the same work every time.
STEP = Step(
    examples=[*expand(LESSON, alone=True).examples, anchors()[0].weighted(Config().learning.kl_weight)],
    update=Update(learning_rate=1e-6),
)


class Actors:
    """Inference, kernel and optimizer, with one candidate."""

    def __init__(self, model: str, folder: str, config: Config) -> None:
        cpu.prepare()
        from afterturn.actors.inference.service import InferenceService
        from afterturn.actors.kernel.service import KernelService
        from afterturn.actors.optimizer.service import OptimizerService

        self.model = hub.identify(model, hub.locate(model))
        briefing = Briefing(
            name="inference", launcher="", runtime_folder=folder, home=folder, model=self.model, config=config
        )
        self._services = {
            "inference": InferenceService(briefing),
            "kernel": KernelService(briefing),
            "optimizer": OptimizerService(briefing),
        }
        self._revision = 0

    def ask(self, to: str, message: Message) -> Any:
        queue, answer = deque([Send(to, message, Ticket(1, "launcher", float("inf")))]), message
        while queue or self._services["inference"].has_work():
            send = queue.popleft() if queue else None
            if send is None:
                queue += self._services["inference"].work()
            elif send.to in self._services:
                queue += self._services[send.to].handle(send.message, send.ticket)
            elif not isinstance(send.message, Working):
                answer = send.message
        return answer

    def begin(self, spec: LoraSpec) -> None:
        begin = Begin(attempt=1, trainer="inference", adapter="a", spec=spec)
        self._revision = self.ask("optimizer", Restore(begin=begin, state=None)).revision

    def step(self, step: Step) -> Stepped:
        stepped = self.ask("inference", step.model_copy(update={"attempt": 1, "revision": self._revision}))
        self._revision = stepped.revision
        return stepped

    def weights(self) -> Weights:
        return self.ask("inference", ReadCandidate(attempt=1, revision=self._revision))


def serve_steps(model: str, folder: str) -> None:
    """Takes a few steps for each line of input, and prints their median seconds."""
    actors = Actors(model, folder, Config())
    actors.begin(actors.ask("inference", Describe()).spec)
    for line in sys.stdin:
        times = []
        for _ in range(int(line)):
            start = time.perf_counter()
            actors.step(STEP)
            times.append(time.perf_counter() - start)
        print(json.dumps(median(times)), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        serve_steps(sys.argv[1], scratch)
