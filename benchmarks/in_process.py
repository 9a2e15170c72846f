"""The actors' own classes, called in one process with no socket: what a step costs without the split."""

import json
import sys
import tempfile
import time
from collections import deque
from statistics import median

from afterturn.actors import hub
from afterturn.actors.inference.model import cpu
from afterturn.actors.runtime.service import Send
from afterturn.pipeline.training.examples import anchors, expand
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.config import Config
from afterturn.schemas.lessons import Lesson
from afterturn.schemas.messages.serving import Describe
from afterturn.schemas.messages.training import Begin, Restore, Step, Update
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


def serve_steps(model: str, folder: str) -> None:
    """Takes a few steps for each line of input, and prints their median seconds."""
    cpu.prepare()
    from afterturn.actors.inference.service import InferenceService
    from afterturn.actors.kernel.service import KernelService
    from afterturn.actors.optimizer.service import OptimizerService

    identity = hub.identify(model, hub.locate(model))
    briefing = Briefing(
        name="inference", launcher="", runtime_folder=folder, home=folder, model=identity, config=Config()
    )
    services = {
        "inference": InferenceService(briefing),
        "kernel": KernelService(briefing),
        "optimizer": OptimizerService(briefing),
    }

    def ask(to: str, message: Message) -> Message:
        queue, answer = deque([Send(to, message, Ticket(1, "launcher", float("inf")))]), message
        while queue or services["inference"].has_work():
            send = queue.popleft() if queue else None
            if send is None:
                queue += services["inference"].work()
            elif send.to in services:
                queue += services[send.to].handle(send.message, send.ticket)
            elif type(send.message).__name__ != "Working":
                answer = send.message
        return answer

    begin = Begin(attempt=1, trainer="inference", adapter="a", spec=ask("inference", Describe()).spec)
    revision = ask("optimizer", Restore(begin=begin, state=None)).revision
    for line in sys.stdin:
        times = []
        for _ in range(int(line)):
            start = time.perf_counter()
            revision = ask(
                "inference",
                STEP.model_copy(update={"attempt": 1, "revision": revision}),
            ).revision
            times.append(time.perf_counter() - start)
        print(json.dumps(median(times)), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        serve_steps(sys.argv[1], scratch)
