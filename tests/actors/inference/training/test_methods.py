"""A run's gradients, for each method, against autograd of a plain loss and against finite differences."""

import functools
import gc
import shutil

import mlx.core as mx
import mlx.nn as nn
import numpy as np
import pytest
from mlx.utils import tree_unflatten
from mlx_lm import load as stock_load

from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.decoder import Decoding
from afterturn.actors.inference.model.loss import log_softmax
from afterturn.actors.inference.model.network import Lora, Pass
from afterturn.actors.inference.model.prefixes import finish
from afterturn.actors.inference.training import specs
from afterturn.actors.inference.training.gauge import Gauge
from afterturn.actors.inference.training.jobs import Training
from afterturn.actors.inference.training.rows import Rows
from afterturn.actors.inference.training.run_jobs import RunJobs
from afterturn.pipeline.launcher.settings import load_config
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Example, Turn
from afterturn.schemas.lora import Head, LoraSpec, Tensor
from afterturn.schemas.messages.runs import OpenRun, Setup
from afterturn.schemas.messages.training import Step
from tests.reference import Reference, relative_error

METHODS = ("lora", "bottleneck", "prefix", "full")
every_method = pytest.mark.parametrize("method", METHODS)


def said(*texts):
    return [Turn(role="user", content=text) for text in texts]


SAMPLES = [
    Example(prompt=said("Where does my sister live?"), answer="In the old city"),
    Example(prompt=said("Which port?"), answer="6543"),
    Example(prompt=said("Tell me about the river, the city and the people who work there"), answer="Blue"),
]
LABELLED = [
    Example(prompt=said("Hello you", "My dog is red"), head="kind", labels=[1, 0, 0]),
    Example(prompt=said("Which port does the server use?"), head="kind", labels=[0.2, 0.8, 0]),
    Example(prompt=said("Who?", "Thanks", "The team"), head="kind", labels=[0, 0, 1]),
]


@pytest.fixture(scope="module")
def load(tiny_model):
    return functools.cache(lambda kind: BaseModel.load(tiny_model(kind), load_config({})))


@pytest.fixture(scope="module")
def start(load):
    @functools.cache
    def jobs(kind):
        return run_jobs(load(kind))

    def opened(method, kind="llama", settings=None, **setup):
        """The run, its spec, and weights a little way from their start."""
        chosen = {"kind": method, "rank": 3} | ({"layers": 3} if method in METHODS[:2] else {})
        chosen |= {"targets": ["all"]} | (settings or {})
        setup = Setup(method=chosen, cache_megabytes=8, **setup)
        run, spec = jobs(kind).trainer(setup), jobs(kind).surveyed(setup).spec
        first = specs.first_values(load(kind), spec, seed=0)
        finish(specs.calibrate_heads(run, spec, first, LABELLED))
        weights = 0.02 * np.random.default_rng(0).standard_normal(spec.size, np.float32)
        weights[spec.pairs_size :] += first[spec.pairs_size :]
        return run, spec, weights

    return opened


def run_jobs(base):
    gauge = Gauge(base.network, 0)
    return RunJobs(base, None, Training(base, None, gauge, load_config({})), gauge, "auto")


def gradient(run, spec, weights, samples=SAMPLES):
    """The loss and the whole gradient, with the kernel's part done here."""
    lora = Lora(spec, weights)
    found = finish(run.differentiate(Step(examples=samples), finish(run.prepare(samples, lora)), lora))
    flat = np.concatenate([np.zeros(spec.pairs_size, np.float32), found.extras])
    sites = zip(spec.pairs(weights), spec.pairs(flat), found.inputs, found.output_gradients, strict=True)
    for (_, a, b), (_, da, db), x, g in sites:
        da[:], db[:] = spec.scale * (g @ b).T @ x, spec.scale * g.T @ (x @ a.T)
    return found.loss, flat


def check_by_differences(run, spec, weights, samples=SAMPLES):
    """Along the gradient itself, and along a random half of it, which a missing part would not pass."""
    flat = gradient(run, spec, weights, samples)[1]
    random = np.random.default_rng(1)
    for tensor, values in spec.tensors(flat):
        assert values.any() != tensor.name.endswith(("centre", "gain")) or spec.method == "full", tensor.name
    for direction in (flat, flat * (random.random(flat.size) < 0.5)):
        length = min(4e-3, 0.02 / np.linalg.norm(direction))
        step = length * direction / np.linalg.norm(direction)
        up, down = (gradient(run, spec, weights + each, samples)[0] for each in (step, -step))
        assert (up - down) / 2 == pytest.approx(step @ flat, rel=2e-2)


@pytest.mark.parametrize("kind", ["llama", "qwen3_5", "gemma3", "gemma4"])
@every_method
def test_gradients_match_finite_differences(start, kind, method):
    check_by_differences(*start(method, kind))


def test_lora_matches_autograd_on_the_stock_model(start, load, tiny_model):
    run, spec, weights = start("lora")
    examples = [Example(prompt=each.prompt, answer=each.answer) for each in SAMPLES]
    expected = Reference(tiny_model(), spec).gradient(weights, examples)
    for _ in range(2):  # the second time, from the cached lower layer
        assert relative_error(gradient(run, spec, weights)[1], expected) < 1e-4
    assert run.batches.fresh_tokens == sum(
        len(Rows(load("llama").template).of(each).tokens) for each in SAMPLES
    )


@pytest.mark.parametrize("kind", ["llama", "qwen2"])  # with an output head of its own, and with a tied one
def test_full_tuning_matches_autograd_and_leaves_the_base_alone(start, load, tiny_model, kind):
    network, tokens = load(kind).network, mx.array([[5, 6, 7]])
    before = np.array(network.logits(tokens, None, Pass()))
    run, spec, weights = start("full", kind, label_smoothing=0.1)
    model, rows = (
        stock_load(str(tiny_model(kind)))[0],
        [Rows(load(kind).template).of(each) for each in SAMPLES],
    )

    def loss(tensors):
        model.update(tree_unflatten(list(tensors.items())))
        logits = mx.concatenate([model(mx.array([row.tokens]))[0, -len(row.targets) :] for row in rows])
        targets = mx.array([token for row in rows for token in row.targets])
        return nn.losses.cross_entropy(logits, targets, label_smoothing=0.1, reduction="mean")

    value, expected = mx.value_and_grad(loss)(
        {each.name: mx.array(view) for each, view in spec.tensors(weights)}
    )
    found, flat = gradient(run, spec, weights)
    assert found == pytest.approx(value.item(), rel=1e-5)
    for tensor, values in spec.tensors(flat):
        assert relative_error(values, np.array(expected[tensor.name])) < 1e-3, tensor.name
        assert tensor.decays != ("norm" in tensor.name or tensor.name.endswith("bias"))
    np.testing.assert_array_equal(network.logits(tokens, None, Pass()), before)


@pytest.mark.parametrize("multiple", [False, True])
@every_method
def test_a_heads_gradients_match_finite_differences(start, method, multiple):
    head = Head(name="kind", labels=["a", "b", "c"], multiple=multiple, context=True)
    check_by_differences(*start(method, heads=[head], label_smoothing=0.1), LABELLED)


def test_distillation_and_dropout_match_finite_differences(start, tiny_model):
    teacher = {"model": str(tiny_model("qwen3")), "alpha": 0.7, "temperature": 3.0}
    check_by_differences(*start("lora", settings={"dropout": 0.3}, teacher=teacher))


def test_a_teacher_leaves_memory_with_its_run(load, tiny_model):
    jobs = run_jobs(load("llama"))
    setup = Setup(method={"kind": "lora"}, teacher={"model": str(tiny_model("qwen3"))})
    size = jobs.surveyed(setup).teacher.bytes
    gc.collect()
    before = mx.get_active_memory()
    list(jobs.open(OpenRun(attempt=1, setup=setup), None))
    assert mx.get_active_memory() - before > size / 2
    jobs.close(1)
    assert mx.get_active_memory() - before < size / 10


@pytest.mark.parametrize("kind", ["llama", "qwen3_5"])
@every_method
def test_checkpointing_changes_memory_and_not_gradients(start, kind, method):
    samples = [Example(prompt=said("the river and the city " * 8), answer="Blue")] * 4
    settings = {"layers": "all"} | ({"dropout": 0.2} if method == "lora" else {})
    found, peaks = [], []
    for checkpointing in (False, True):
        opened = start(method, kind, settings, checkpointing=checkpointing)
        mx.reset_peak_memory()
        before = mx.get_active_memory()
        found.append(gradient(*opened, samples)[1])
        peaks.append(mx.get_peak_memory() - before)
    assert relative_error(found[1], found[0]) < 1e-5
    assert peaks[1] < 0.75 * peaks[0]


@pytest.mark.parametrize(("precision", "error"), [("bfloat16", 0.1), ("float16", 0.02)])
@every_method
def test_half_precision_gives_float32_gradients_that_are_close(start, method, precision, error):
    exact, found = (gradient(*start(method, precision=each))[1] for each in ("float32", precision))
    assert found.dtype == np.float32
    assert 1e-5 < relative_error(found, exact) < error


def test_float16_lowers_its_loss_scale_until_nothing_overflows(start):
    run, spec, weights = start("lora", precision="float16")
    expected = gradient(run, spec, weights)[1]
    run.loss_scale = 2.0**18
    assert relative_error(gradient(run, spec, weights)[1], expected) < 0.02


@pytest.mark.parametrize("kind", ["llama", "qwen3_5", "gemma3"])
def test_replies_under_each_method_share_a_step_and_agree_with_training(start, load, kind):
    base, sample = load(kind), SAMPLES[0]
    prompt, answer = base.template.prompt(sample.prompt), base.template.answer(sample.answer)
    for methods in (METHODS, METHODS[:3], ("full",)):
        opened = [start(method, kind) for method in methods]
        loras = [Lora(spec, weights, spec.method) for _, spec, weights in opened]
        rows = [
            Decoding(prompt[-1], finish(base.prefixes.fill(prompt[:-1], [each]))[0], [each]) for each in loras
        ]
        losses = np.zeros(len(rows))
        for token in answer:
            losses -= log_softmax(np.array(base.decoder.step(rows)))[:, token]
            for row in rows:
                row.token = token
        trained = [
            finish(run.score([sample], lora)).loss for (run, *_), lora in zip(opened, loras, strict=True)
        ]
        np.testing.assert_allclose(losses, trained, rtol=1e-4)


def test_full_tuning_of_a_bfloat16_model_starts_from_its_exact_weights(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model(), tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))
    stored = mx.load(str(tiny_model() / "model.safetensors"))
    stored = {name: each.astype(mx.bfloat16) for name, each in stored.items()}
    mx.save_safetensors(str(folder / "model.safetensors"), stored)
    base = BaseModel.load(folder, load_config({}))
    tensors = [Tensor(name=name, shape=list(each.shape)) for name, each in stored.items()]
    spec = LoraSpec(sites=[], rank=1, scale=1.0, reach="all", method="full", extras=tensors)
    for tensor, values in spec.tensors(specs.first_values(base, spec, 0)):
        assert np.array_equal(values, stored[tensor.name].astype(mx.float32)), tensor.name


def test_a_quantized_model_takes_adapters_and_refuses_full_tuning(start):
    check_by_differences(*start("bottleneck", "llama-4bit"))
    with pytest.raises(InvalidInput, match="quantized"):
        start("full", "llama-4bit")


@pytest.mark.parametrize("most", [24, 40, 90])
def test_a_long_sample_is_cut_and_keeps_an_answer(load, most):
    rows, long = Rows(load("llama").template), "the river and the city é " * 30
    history = [*said("Hello"), Turn(role="assistant", content=long)]
    kept = rows.cut(Example(prompt=[*history, *said(long)], answer="Blue"), most)
    assert (kept.answer, kept.ends, len(kept.prompt)) == ("Blue", True, 1)
    shortened = rows.cut(Example(prompt=said("Why?"), answer=long), most)
    assert load("llama").template.end_token not in rows.of(shortened).targets
    assert all(most - 6 <= len(rows.of(each).tokens) <= most for each in (kept, shortened))
    with pytest.raises(InvalidInput, match="no room"):
        rows.cut(SAMPLES[0], 8)
