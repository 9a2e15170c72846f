"""The real consumers and producers: stock mlx-lm, PEFT and llama.cpp. None of these needs Ray."""

import json
import subprocess
import sys

import numpy as np
import pytest

from afterturn.actors.inference.model.loss import log_softmax
from afterturn.pipeline.export.formats import gguf_adapter, mlx_adapter, peft_adapter, recognition
from afterturn.pipeline.export.formats.files import read_tensors
from afterturn.pipeline.export.formats.model import Model
from afterturn.pipeline.export.formats.pairs import joined, pairs_of
from benchmarks import llama_cpp
from tests import tiny
from tests.adapters import (
    TOKENS,
    assert_same,
    described,
    mlx_logits,
    our_logits,
    random_lora,
    torch_logits,
    torch_model,
)

# The kinds whose tiny checkpoints transformers reads as mlx-lm does.
TORCH_KINDS = ("llama", "qwen2", "qwen3", "gemma3")
CHOICES = {
    "top": lambda sites: [site for site in sites if site.layer >= 2],
    "scattered": lambda sites: sites[1::4],
}


@pytest.fixture
def peft():
    return pytest.importorskip("peft", reason="PEFT comes with the dev extra")


@pytest.mark.parametrize("choice", CHOICES)
@pytest.mark.parametrize("kind", tiny.KINDS)
def test_mlx_lm_gives_our_logits(kind, choice, tiny_model, tmp_path):
    folder, model = tiny_model(kind), described(tiny_model(kind))
    lora = random_lora(CHOICES[choice](model.sites))
    mlx_adapter.write(tmp_path, lora, model)
    assert_same(mlx_logits(folder, tmp_path), our_logits(folder, lora), our_logits(folder))
    assert np.array_equal(
        our_logits(folder, recognition.read(tmp_path, model).weights), our_logits(folder, lora)
    )


@pytest.mark.parametrize("choice", CHOICES)
@pytest.mark.parametrize("kind", TORCH_KINDS)
def test_peft_gives_our_logits(kind, choice, peft, tiny_model, tmp_path):
    folder, model = tiny_model(kind), described(tiny_model(kind))
    lora = random_lora(CHOICES[choice](model.sites))
    peft_adapter.write(tmp_path, lora, model)
    loaded = peft.PeftModel.from_pretrained(torch_model(folder), tmp_path)
    assert_same(torch_logits(loaded), our_logits(folder, lora), our_logits(folder))
    assert np.array_equal(
        our_logits(folder, recognition.read(tmp_path, model).weights), our_logits(folder, lora)
    )


@pytest.mark.parametrize(("kind", "nested"), [("qwen3_5", "qwen3_5"), ("gemma3", "gemma3"), ("gemma4", None)])
def test_peft_finds_every_tensor_in_other_architectures(kind, nested, peft, tiny_model, tmp_path):
    """Published checkpoints of the first two nest the text model beside a vision tower."""
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

    model = described(tiny_model(kind))
    config = dict(model.config)
    if kind == "gemma4":  # transformers has other defaults than mlx-lm
        config["layer_types"] = ["sliding_attention", "full_attention"] * 3
        config["use_double_wide_mlp"] = True
    if nested:
        vision = {
            "hidden_size": 32,
            "intermediate_size": 32,
            "num_hidden_layers": 4,
            "num_attention_heads": 2,
        }
        text = config | {"model_type": f"{nested}_text", "linear_conv_kernel_dim": 4}
        config = {"model_type": nested, "text_config": text, "vision_config": vision}
    (tmp_path / "config.json").write_text(json.dumps(config))
    model = Model(model.identity, tmp_path, model.sites)
    lora = random_lora([site for site in model.sites if not site.name.endswith(("k_proj", "v_proj"))])
    peft_adapter.write(tmp_path, lora, model)
    built = AutoConfig.from_pretrained(tmp_path)
    built = (AutoModelForImageTextToText if nested else AutoModelForCausalLM).from_config(built)
    loaded = peft.get_peft_model_state_dict(
        peft.PeftModel.from_pretrained(built, tmp_path), save_embedding_layers=False
    )
    written = read_tensors(tmp_path / peft_adapter.TENSORS)
    assert loaded.keys() == written.keys()
    # vLLM finds a nested model's modules only under this prefix.
    assert all(name.startswith("base_model.model.model.language_model.") == bool(nested) for name in written)
    assert all(np.array_equal(loaded[name], tensor) for name, tensor in written.items())


def test_joined_loras_give_the_logits_of_their_sum(tiny_model):
    folder, sites = tiny_model(), described(tiny_model()).sites
    parts = [random_lora(sites[:12], rank=2, scale=20, size=0.03), random_lora(sites[8:], rank=5, seed=1)]
    one = joined([pair for part in parts for pair in pairs_of(part)])
    assert one.spec.rank == 7
    assert_same(our_logits(folder, one), our_logits(folder, *parts), our_logits(folder, parts[0]))


def test_an_adapter_trained_by_mlx_lm_gives_its_logits_here(tiny_model, tmp_path):
    folder, adapter = tiny_model(), tmp_path / "adapter"
    for split in ("train", "valid"):
        (tmp_path / f"{split}.jsonl").write_text(
            (json.dumps({"text": "My sister lives in the old city."}) + "\n") * 2
        )
    options = {"model": folder, "data": tmp_path, "adapter-path": adapter, "iters": 4, "save-every": 2}
    options |= {"batch-size": 1, "num-layers": 2, "learning-rate": 1e-3}
    flags = [str(each) for name, value in options.items() for each in (f"--{name}", value)]
    command = [sys.executable, "-m", "mlx_lm", "lora", "--train", *flags]
    subprocess.run(["env", "MLX_DISABLE_COMPILE=1", *command], check=True, capture_output=True)
    last = recognition.read(adapter, described(folder))
    assert last.format == "mlx"
    assert_same(our_logits(folder, last.weights), mlx_logits(folder, adapter), our_logits(folder))
    earlier = recognition.read(adapter / "0000002_adapters.safetensors", described(folder))
    assert not np.array_equal(earlier.weights.values, last.weights.values)


@pytest.mark.parametrize(
    "settings",
    [
        {"target_modules": ["q_proj", "v_proj"]},
        {"target_modules": "all-linear", "use_rslora": True},
        {"target_modules": r".*\.[12]\.mlp\..*_proj"},
        {"target_modules": ["k_proj", "up_proj"], "layers_to_transform": 0},
        {"target_modules": ["k_proj", "up_proj"], "exclude_modules": ["1.mlp.up_proj"], "bfloat16": True},
        {
            "target_modules": ["o_proj", "down_proj"],
            "rank_pattern": {"o_proj": 2},
            "alpha_pattern": {r"^model\.layers\.3\.mlp\.down_proj": 40},
        },
    ],
    ids=["plain", "rslora", "regex", "one layer", "bfloat16", "patterns"],
)
def test_an_adapter_trained_by_peft_gives_its_logits_here(settings, peft, tiny_model, tmp_path):
    import torch

    torch.manual_seed(0)
    folder, settings = tiny_model(), dict(settings)
    stored_type = torch.bfloat16 if settings.pop("bfloat16", False) else torch.float32
    config = peft.LoraConfig(r=4, lora_alpha=12, task_type="CAUSAL_LM", **settings)
    model, tokens = peft.get_peft_model(torch_model(folder), config), torch.tensor([TOKENS])
    optimizer = torch.optim.Adam([each for each in model.parameters() if each.requires_grad], 0.01)
    for _ in range(3):
        optimizer.zero_grad()
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()
    model.to(stored_type).save_pretrained(tmp_path, save_embedding_layers=False)
    expected = torch_logits(peft.PeftModel.from_pretrained(torch_model(folder), tmp_path))
    found = recognition.read(tmp_path, described(folder))
    assert found.format == "peft"
    assert_same(our_logits(folder, found.weights), expected, our_logits(folder))


@pytest.mark.skipif(not llama_cpp.SERVER, reason=llama_cpp.ABSENT)
def test_llama_cpp_gives_our_log_probabilities(tiny_model, tmp_path):
    folder, model = tiny_model(), described(tiny_model())
    lora = random_lora(model.sites)
    gguf_adapter.write(tmp_path, lora, model)
    with llama_cpp.serving(folder, tmp_path / gguf_adapter.FILE) as client:
        for scale, parts in ((0, []), (1, [lora])):
            body = {"prompt": TOKENS, "n_predict": 1, "n_probs": 20, "temperature": 0, "cache_prompt": False}
            body |= {"lora": [{"id": 0, "scale": scale}], "logit_bias": [[TOKENS[0], 100]]}
            top = client.post("/completion", json=body).json()["completion_probabilities"][0]["top_logprobs"]
            expected = log_softmax(our_logits(folder, *parts)[-1])
            assert len(top) == 20
            assert max(abs(each["logprob"] - expected[each["id"]]) for each in top) < 1e-3
