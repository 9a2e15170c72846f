"""A recorded forward pass gives what the model gives under MLX, and other models are left to MLX."""

import copy
import importlib

import mlx.core as mx
import mlx.nn as nn
import numpy as np
import pytest
from mlx.utils import tree_map

from afterturn.actors.inference.model import playback
from afterturn.actors.inference.model.cpu import program, weights
from afterturn.actors.inference.model.cpu.past import Past
from afterturn.actors.inference.model.cpu.program import Segment
from afterturn.actors.inference.model.decoder import Decoder, Decoding
from afterturn.actors.inference.model.network import Capture, Lora, Network, Pass
from afterturn.actors.inference.model.prefixes import Prefixes, finish
from afterturn.schemas.lora import LoraSpec
from tests.reference import relative_error

COMMON = {
    "vocab_size": 200,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "rms_norm_eps": 1e-5,
    "max_position_embeddings": 512,
    "rope_theta": 1e4,
    "tie_word_embeddings": True,
}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 64}
GRANITE = {"attention_bias": False, "mlp_bias": False, "logits_scaling": 4.0, "residual_multiplier": 0.3}
RECORDED = {
    "llama": {},
    "llama, pairs": {"rope_traditional": True, "attention_bias": True, "tie_word_embeddings": False},
    "llama, scaled": {"rope_scaling": {"type": "linear", "factor": 2.0}},
    "llama, 3": {"rope_scaling": LLAMA3},
    "qwen2": {},
    "qwen3": {"head_dim": 32},
    "phi3": {"partial_rotary_factor": 0.5},
    "granite": GRANITE | {"attention_multiplier": 0.2, "embedding_multiplier": 3.0},
}
NOT_RECORDED = {
    "llama, windowed": {"layer_types": ["full_attention", "sliding_attention"], "sliding_window": 8},
    "llama, narrow heads": {"head_dim": 8},
    "gemma": {},
}


def built(name, bits=None, may_round=False):
    kind = name.split(",")[0]
    module = importlib.import_module(f"mlx_lm.models.{kind}")
    mx.random.seed(0)
    settings = COMMON | {"model_type": kind} | (RECORDED | NOT_RECORDED)[name]
    model = module.Model(module.ModelArgs.from_dict(settings))
    model.update(tree_map(lambda each: each * mx.random.uniform(0.5, 1.5, each.shape), model.parameters()))
    model.set_dtype(mx.bfloat16)
    if bits:
        nn.quantize(model, 32, bits)
    weights.hold(model)
    return Network(model, may_round)


def some_lora(network, seed, rank=3):
    spec = LoraSpec(sites=network.sites[seed::2], rank=rank, scale=0.7, reach="all")
    return Lora(spec, 0.05 * np.random.default_rng(seed).standard_normal(spec.size, np.float32), str(seed))


def under_mlx(network, tokens, loras=()):
    return np.array(network.logits(mx.array([tokens]), None, Pass(frozen=loras))[0])


@pytest.mark.parametrize(("name", "bits"), [*((name, None) for name in RECORDED), ("llama", 4), ("qwen2", 8)])
def test_sequences_with_their_own_lengths_and_loras_share_a_run(lanes, name, bits):
    network = built(name, bits)
    tape, random = playback.tape_for(network), np.random.default_rng(0)
    texts = [random.integers(200, size=size).tolist() for size in (150, 2, 31)]
    loras = [[some_lora(network, 0), some_lora(network, 1, rank=70)], [], [some_lora(network, 1)]]
    pasts = [Past(network.new_cache(), tape.heads, 0) for _ in texts]
    finish(
        tape.fill(
            [Segment(text[: len(text) // 2], *rest) for text, *rest in zip(texts, pasts, loras, strict=True)]
        )
    )
    found = tape.logits(
        [Segment(text[len(text) // 2 :], *rest) for text, *rest in zip(texts, pasts, loras, strict=True)]
    )
    expected = [
        under_mlx(network, text, own)[len(text) // 2 :] for text, own in zip(texts, loras, strict=True)
    ]
    np.testing.assert_allclose(found, np.concatenate(expected), atol=2e-4)


@pytest.mark.parametrize(("name", "bits"), [*((name, None) for name in RECORDED), ("llama", 4)])
def test_played_gradients_equal_mlxs(lanes, name, bits):
    network, random = built(name, bits), np.random.default_rng(0)
    tape, text = playback.tape_for(network), random.integers(200, size=70).tolist()
    lora, frozen = some_lora(network, 0), [some_lora(network, 1)]
    cache = finish(Prefixes(network, 2**20).fill(text[:9], frozen))[0]
    cases = [(text[9:], cache), (text[:2], network.new_cache())]
    above = random.standard_normal((63, 64), np.float32)
    above[5:9] = above[50:61] = 0  # their products are skipped: the first in the top layer only

    def loss(probes):
        captures = [Capture(each) for each in probes]
        states = [
            network.hidden(mx.array([tokens]), copy.deepcopy(past), Pass(lora, capture, frozen))[0]
            for (tokens, past), capture in zip(cases, captures, strict=True)
        ]
        return (mx.concatenate(states) * mx.array(above)).sum(), [capture.inputs for capture in captures]

    zeros = [
        {site.name: mx.zeros((len(each), site.outputs)) for site in lora.spec.sites} for each, _ in cases
    ]
    (_, inputs), gradients = mx.value_and_grad(loss)(zeros)
    segments = [Segment(tokens, Past(past, tape.heads, 0), [*frozen, lora]) for tokens, past in cases]
    found = finish(finish(tape.forward(segments, 0, np.empty(0), tuple(lora.pairs))).backward(above))
    assert found.keys() == lora.pairs.keys()
    for site, (x, g) in found.items():
        assert relative_error(x, np.concatenate([each[site][0] for each in inputs])) < 1e-5
        assert relative_error(g, np.concatenate([each[site] for each in gradients])) < 1e-5


def test_long_work_pauses_and_gives_the_same(lanes, monkeypatch):
    network, text = built("llama"), list(range(40))
    tape = playback.tape_for(network)
    monkeypatch.setattr(program, "_UNIT", 4e5)
    past = Past(network.new_cache(), tape.heads, 0)
    assert len(list(tape.fill([Segment(text[:-1], past)]))) >= 3
    np.testing.assert_allclose(
        tape.logits([Segment(text[-1:], past)]), under_mlx(network, text)[-1:], atol=2e-4
    )


@pytest.mark.parametrize("name", ["llama", *NOT_RECORDED])
def test_a_long_reply_and_its_cache_equal_the_whole_model(lanes, name):
    network, text = built(name), list(range(199, 0, -1))
    assert (playback.tape_for(network) is None) == (name in NOT_RECORDED)
    decoder, expected = Decoder(network), under_mlx(network, text)
    row = Decoding(0, finish(Prefixes(network, 2**20).fill(text[:120]))[0], [])
    for position in range(120, 190):
        row.token = text[position]
        np.testing.assert_allclose(decoder.step([row])[0], expected[position], atol=2e-4)
    rest = network.logits(mx.array([text[190:]]), decoder.final_cache(row), Pass())
    np.testing.assert_allclose(rest[0], expected[190:], atol=2e-4)


def test_a_reply_leaves_the_cache_that_it_started_from_alone(lanes):
    network, text = built("llama"), list(range(40))
    prefixes = Prefixes(network, 2**20)
    finish(prefixes.fill(text))
    row = Decoding(99, finish(prefixes.fill(text[:20]))[0], [])
    Decoder(network).step([row])
    cache, reused = finish(prefixes.fill(text))
    assert reused == 40
    found = network.logits(mx.array([[7]]), copy.deepcopy(cache), Pass())[0, 0]
    np.testing.assert_allclose(found, under_mlx(network, [*text, 7])[-1], atol=2e-4)


def test_prompts_of_one_batch_compute_their_common_start_once(lanes):
    network, start = built("llama"), list(range(30))
    prompts = [[*start, 40, 41], [50, 51, 52], [*start, 60], [*start, 40, 41]]
    filled = finish(Prefixes(network, 2**20).fill_each(prompts))
    assert [reused for _, reused in filled] == [0, 0, 30, 32]
    for prompt, (cache, _) in zip(prompts, filled, strict=True):
        found = network.logits(mx.array([[7]]), cache, Pass())[0, 0]
        np.testing.assert_allclose(found, under_mlx(network, [*prompt, 7])[-1], atol=2e-4)


def test_a_model_whose_work_depends_on_its_tokens_is_not_played_wrongly(lanes):
    network = built("llama")
    inner = type(network.model.model)

    def shifted(self, tokens, *args):
        return inner.__call__(self, tokens + 1, *args)

    object.__setattr__(network.model.model, "__class__", type("Shifted", (inner,), {"__call__": shifted}))
    assert playback.tape_for(network) is None


@pytest.mark.parametrize("token", [-1, 200])
def test_a_token_that_the_model_lacks_is_refused(lanes, token):
    network = built("llama")
    with pytest.raises(ValueError, match="0 to 199"):
        Decoder(network).step([Decoding(token, network.new_cache(), [])])
