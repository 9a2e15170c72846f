"""Merged folders, as stock mlx-lm and transformers read them."""

import json
import shutil

import mlx.core as mx
import numpy as np
import pytest

from afterturn.actors.inference.export.merging import Merger
from afterturn.pipeline.export.merged import stored_names
from afterturn.schemas.config import Config
from afterturn.schemas.lora import LoraSpec, Tensor
from afterturn.schemas.messages.weights import Exam, Merge, Weights
from tests import tiny
from tests.adapters import (
    assert_same,
    described,
    mlx_logits,
    our_logits,
    random_lora,
    torch_logits,
    torch_model,
)


def merge(source, target, *parts, dtype="auto"):
    target.mkdir(exist_ok=True)
    names, exam = stored_names(parts, described(source)), Exam(examples=[], questions=[])
    folders = {"source": str(source), "target": str(target)}
    return Merger(
        Merge(**folders, parts=list(parts), stored_as=names, dtype=dtype, exam=exam, config=Config())
    ).write()


@pytest.fixture
def sharded_bfloat16(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model(), tmp_path / "base", ignore=shutil.ignore_patterns("*.safetensors"))
    tensors = mx.load(str(tiny_model() / "model.safetensors"))
    where = {
        name: f"model-0000{index % 2 + 1}-of-00002.safetensors" for index, name in enumerate(sorted(tensors))
    }
    for shard in set(where.values()):
        own = {name: value.astype(mx.bfloat16) for name, value in tensors.items() if where[name] == shard}
        mx.save_safetensors(str(folder / shard), own, metadata={"format": "pt"})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": where}))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"torch_dtype": "bfloat16"}))
    return folder


@pytest.mark.parametrize("kind", tiny.KINDS)
def test_mlx_lm_gives_our_logits(kind, tiny_model, tmp_path):
    folder = tiny_model(kind)
    lora = random_lora(described(folder).sites)
    assert merge(folder, tmp_path, lora) == pytest.approx(1, abs=1e-3)
    assert_same(mlx_logits(tmp_path), our_logits(folder, lora), our_logits(folder))


@pytest.mark.parametrize("kind", ["llama", "llama-4bit", "qwen2", "qwen3", "gemma3", "sharded"])
def test_transformers_gives_our_logits(kind, tiny_model, sharded_bfloat16, tmp_path):
    pytest.importorskip("torch", reason="PyTorch comes with the dev extra")
    folder = sharded_bfloat16 if kind == "sharded" else tiny_model(kind)
    lora = random_lora(described(folder).sites)
    merge(folder, tmp_path / "out", lora, dtype="float32")
    assert_same(torch_logits(torch_model(tmp_path / "out")), our_logits(folder, lora), our_logits(folder))


def test_rounding_shows_in_what_survives(sharded_bfloat16, tiny_model, tmp_path):
    for folder, dtype, slight in (
        (sharded_bfloat16, "auto", 0.001),
        (tiny_model("llama-4bit"), "quantized", 0.01),
    ):
        sites = described(folder).sites
        assert merge(folder, tmp_path / dtype, random_lora(sites, size=slight), dtype=dtype) < 0.5
        assert merge(folder, tmp_path / dtype, random_lora(sites, size=slight), dtype="float32") > 0.99
        assert merge(folder, tmp_path / dtype, random_lora(sites, size=0.2), dtype=dtype) > 0.9
        assert np.abs(mlx_logits(tmp_path / dtype) - our_logits(folder)).max() > 1
        sizes = [
            sum(each.stat().st_size for each in one.glob("*.safetensors"))
            for one in (folder, tmp_path / dtype)
        ]
        assert sizes[1] == pytest.approx(sizes[0], rel=0.01)


def test_full_fine_tuning_takes_the_weights_place_under_a_lora(tiny_model, tmp_path):
    folder = tiny_model()
    lora = random_lora(described(folder).sites[-7:])
    whole = {"model.norm.weight": [64], "model.layers.3.mlp.up_proj.weight": [160, 64]}
    extras = [Tensor(name=name, shape=shape) for name, shape in whole.items()]
    spec = LoraSpec(sites=[], rank=1, scale=1, reach="all", method="full", extras=extras)
    full = Weights(spec=spec, values=np.random.default_rng(0).standard_normal(spec.size).astype(np.float32))
    merge(folder, tmp_path, full, lora)
    stored = mx.load(str(tmp_path / "model.safetensors"))
    changes = {f"{site.name}.weight": lora.spec.scale * b @ a for site, a, b in lora.spec.pairs(lora.values)}
    for tensor, values in spec.tensors(full.values):
        assert np.allclose(stored[tensor.name], values + changes.get(tensor.name, 0), atol=1e-5)
