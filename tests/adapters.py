"""LoRAs with random weights, and the logits that afterturn and other runtimes give for them."""

import functools

import mlx.core as mx
import mlx_lm
import numpy as np

from afterturn.actors import hub
from afterturn.actors.inference.model.loading import load_model
from afterturn.actors.inference.model.network import Lora, Network, Pass
from afterturn.pipeline.export.formats.model import Model
from afterturn.schemas.lora import LoraSpec
from afterturn.schemas.messages.weights import Weights

TOKENS = list(range(300, 314))


@functools.cache
def network(folder):
    return Network(load_model(folder, "float32")[0])


def described(folder):
    return Model(hub.identify(str(folder), folder), folder, network(folder).sites)


def random_lora(sites, rank=3, scale=1.7, size=0.1, seed=0):
    spec = LoraSpec(sites=list(sites), rank=rank, scale=scale, reach="all")
    values = size * np.random.default_rng(seed).standard_normal(spec.size)
    return Weights(spec=spec, values=values.astype(np.float32))


def our_logits(folder, *parts, tokens=TOKENS):
    loras = [Lora(part.spec, part.values) for part in parts]
    return np.array(network(folder).logits(mx.array([tokens]), None, Pass(frozen=loras))[0])


def mlx_logits(folder, adapter=None, tokens=TOKENS):
    model, _ = mlx_lm.load(str(folder), adapter_path=adapter and str(adapter))
    return np.array(model(mx.array([tokens]))[0].astype(mx.float32))


def torch_model(folder):
    import torch
    from transformers import AutoModelForCausalLM

    model, problems = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    assert not any(problems.values())
    return model


def torch_logits(model, tokens=TOKENS):
    import torch

    with torch.no_grad():
        return model.eval()(torch.tensor([tokens])).logits[0].numpy()


def assert_same(found, expected, base):
    """And that the adapter matters, or an export that did nothing would pass."""
    assert np.abs(found - expected).max() < 1e-3
    assert np.abs(base - expected).max() > 0.05
