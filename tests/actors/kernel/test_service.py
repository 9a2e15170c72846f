"""The kernel's service, with no socket and no Ray."""

import threading

import numpy as np
import pytest

from afterturn.actors.kernel import choice
from afterturn.actors.kernel.service import KernelService
from afterturn.actors.kernel.workload import TYPICAL, Check
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.config import Config
from afterturn.schemas.lora import LoraSpec, Site, Slot
from afterturn.schemas.messages.control import LAUNCHER, OPTIMIZER, Failure
from afterturn.schemas.messages.training import Activations, Stepped, Update
from afterturn.schemas.versions import ModelIdentity
from afterturn.schemas.wire import Ticket
from tests.actors.kernel.cases import error
from tests.actors.kernel.simulated import mil_interpreter
from tests.support import eventually

# As all seven projections of two layers: four shapes, interleaved.
WIDTHS = [(40, 40), (40, 12), (40, 12), (40, 40), (40, 75), (40, 75), (75, 40)] * 2
SITES = [Site(name=f"site{n}", layer=n // 7, inputs=i, outputs=o) for n, (i, o) in enumerate(WIDTHS)]
SPEC = LoraSpec(sites=SITES, rank=3, scale=2.5, reach="all")
TICKET = Ticket(7, LAUNCHER, float("inf"))


class Checks:
    """Takes the place of the child processes: the Neural Engine is the fastest."""

    def __init__(self):
        self.real_shapes_done = threading.Event()
        self.real_shapes_done.set()
        self.problem = None

    def __call__(self, name, workload):
        is_real = workload != TYPICAL
        assert not is_real or self.real_shapes_done.wait(60)
        found = {"seconds": 1 if name == "ane" else 2, "problem": self.problem if is_real else None}
        return Check(backend=name, device="device", error=0, **found)


@pytest.fixture
def checks(monkeypatch):
    monkeypatch.setattr(choice, "check", Checks())
    return choice.check


@pytest.fixture
def start(checks, engine, tmp_path):
    model = ModelIdentity(name="model", fingerprint="")
    fixed = {"name": "kernel", "launcher": "", "runtime_folder": str(tmp_path), "home": "", "model": model}
    return lambda **kernel: KernelService(Briefing(config=Config(kernel=kernel), **fixed))


def activations(tokens, seed=0, size=1e-4):
    random = np.random.default_rng(seed)
    return Activations(
        attempt=1,
        revision=seed,
        spec=SPEC,
        slot=Slot(path="", size=SPEC.size, values=1e-3 * random.standard_normal(SPEC.size, np.float32)),
        inputs=[random.standard_normal((tokens, site.inputs), np.float32) for site in SITES],
        output_gradients=[size * random.standard_normal((tokens, s.outputs), np.float32) for s in SITES],
        update=Update(),
        progress=Stepped(seconds={"inference": 1}),
    )


def finish(service):
    sent = []
    while service.has_work():
        sent += service.work()
    return sent


def step(service, message):
    return [*service.handle(message, TICKET), *finish(service)]


def worst_error(message, sent):
    (send,) = sent
    assert (send.to, send.ticket, send.message.revision) == (OPTIMIZER, TICKET, message.revision)
    weights = SPEC.pairs(message.slot.values.astype(np.float64))
    sites = zip(
        weights, SPEC.pairs(send.message.values), message.inputs, message.output_gradients, strict=True
    )
    return max(
        max(error(da, 2.5 * (g @ b).T @ x), error(db, 2.5 * g.T @ (x @ a.T)))
        for (_, a, b), (_, da, db), x, g in sites
    )


@pytest.mark.parametrize(("name", "limit"), [("numpy", 1e-5), ("mlx", 1e-5), ("ane", 5e-3)])
def test_each_site_gets_its_own_gradients(start, name, limit):
    service, message = start(backend=name), activations(45)
    assert worst_error(message, step(service, message)) < limit
    (spoiled,) = step(service, activations(45, size=np.nan))
    assert not np.isfinite(spoiled.message.values).any()
    assert spoiled.message.progress.seconds.keys() == {"inference", "kernel"}
    assert service.report()["backend"] == name


def test_500_steps_of_mixed_lengths_and_new_weights_compile_at_most_16_programs(start, engine):
    service = start(backend="ane")
    lengths = np.exp(np.random.default_rng(0).uniform(0, np.log(1200), 500)).astype(int)
    for seed, tokens in enumerate(lengths):
        message = activations(tokens, seed)
        assert worst_error(message, step(service, message)) < 5e-3
    report = service.report()
    assert report["compiles"] == report["loaded_programs"] == engine.compiles <= 16
    assert report["compile_budget_left"] == 100 - engine.compiles


def test_a_step_past_the_budget_is_left_whole_to_the_next_life(start, engine):
    service = start(backend="ane", compile_budget=5)
    assert step(service, activations(20)) and step(service, activations(30))
    assert not service.wants_restart
    message = activations(100)
    assert step(service, message) == []
    assert service.wants_restart
    assert engine.compiles <= 5
    assert worst_error(message, step(start(backend="ane", compile_budget=5), message)) < 5e-3


def test_auto_runs_on_numpy_until_the_real_shapes_are_checked(start, checks, engine):
    checks.real_shapes_done.clear()
    service, message = start(), activations(45)
    assert worst_error(message, list(service.handle(message, TICKET))) < 1e-5
    assert (service.report()["backend"], engine.compiles) == ("numpy", 0)
    checks.real_shapes_done.set()
    eventually(lambda: service.report()["backend"] == "ane")
    assert 1e-5 < worst_error(message, step(service, message)) < 5e-3
    assert "4 sites of 40 to 75" in service.report()["reason"]


def test_a_named_back_end_waits_for_its_check_and_never_falls_back(start, checks):
    checks.real_shapes_done.clear()
    checks.problem = "it is wrong"
    service, message = start(backend="ane"), activations(45)
    assert [*service.handle(message, TICKET), *service.work()] == []  # the loop is free to beat
    checks.real_shapes_done.set()
    (send,) = finish(service)
    assert isinstance(send.message, Failure) and send.ticket == TICKET
    assert "it is wrong" in send.message.message
    checks.problem = None
    assert 1e-5 < worst_error(message, step(service, message)) < 5e-3


def test_auto_leaves_a_device_that_fails_later_and_says_so(start, monkeypatch):
    service, message = start(), activations(100)
    step(service, activations(20))
    eventually(lambda: service.report()["backend"] == "ane")
    monkeypatch.setattr(mil_interpreter, "MAX_COMPILES", 0)
    assert worst_error(message, step(service, message)) < 1e-5
    report = service.report()
    assert report["backend"] == "numpy"
    assert "out of programs" in report["warnings"][0]
