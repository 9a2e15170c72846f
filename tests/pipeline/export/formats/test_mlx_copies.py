"""Exports from a checkpoint that MLX has converted, as most Mac users have."""

import json
import shutil

import pytest

from afterturn.pipeline.export import merged
from afterturn.pipeline.export.formats import peft_adapter, recognition
from afterturn.schemas.errors import InvalidInput
from tests.actors.inference.test_merging import merge
from tests.adapters import (
    assert_same,
    described,
    mlx_logits,
    our_logits,
    random_lora,
    torch_logits,
    torch_model,
)


@pytest.fixture
def qwen(tiny_model, tmp_path):
    """With the nested config of the published checkpoints."""
    folder = shutil.copytree(tiny_model("qwen3_5"), tmp_path / "base")
    rope = {
        "rope_type": "default",
        "rope_theta": 100_000,
        "partial_rotary_factor": 0.25,
        "mrope_section": [2, 1, 1],
    }
    text = json.loads((folder / "config.json").read_text()) | {
        "linear_conv_kernel_dim": 4,
        "rope_parameters": rope,
    }
    vision = {"hidden_size": 32, "intermediate_size": 32, "depth": 1, "num_heads": 2, "out_hidden_size": 64}
    config = {
        "model_type": "qwen3_5",
        "vision_config": vision,
        "text_config": text | {"model_type": "qwen3_5_text"},
    }
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def test_merged_qwen3_5_gives_our_logits_in_transformers_and_mlx_lm(qwen, tmp_path):
    lora = random_lora(described(qwen).sites)
    merged.check_layout(described(qwen))
    merge(qwen, tmp_path / "out", lora)
    for logits in (mlx_logits(tmp_path / "out"), torch_logits(torch_model(tmp_path / "out"))):
        assert_same(logits, our_logits(qwen, lora), our_logits(qwen))


def test_a_qwen3_5_adapter_is_never_ignored_and_imports_from_either_model(qwen, tmp_path):
    peft = pytest.importorskip("peft", reason="PEFT comes with the dev extra")
    from transformers import AutoModelForImageTextToText

    model, plain = described(qwen), tmp_path / "plain"
    lora = random_lora([site for site in model.sites if site.name.endswith("down_proj")])
    merge(qwen, plain, random_lora(lora.spec.sites, size=0))
    peft_adapter.write(tmp_path, lora, model)
    expected = our_logits(qwen, lora), our_logits(qwen)
    whole = AutoModelForImageTextToText.from_pretrained(plain)
    assert_same(torch_logits(peft.PeftModel.from_pretrained(whole, tmp_path)), *expected)
    assert_same(our_logits(qwen, recognition.read(tmp_path, model).weights), *expected)
    with pytest.raises(ValueError, match="not found"):
        peft.PeftModel.from_pretrained(torch_model(plain), tmp_path)

    settings = peft.LoraConfig(r=2, target_modules=["model.layers.3.mlp.down_proj"], init_lora_weights=False)
    text_only = peft.get_peft_model(torch_model(plain), settings)
    text_only.save_pretrained(tmp_path / "text")
    imported = recognition.read(tmp_path / "text", model, any_base=True).weights
    assert_same(our_logits(qwen, imported), torch_logits(text_only), expected[1])


@pytest.mark.parametrize("kind", ["mixtral", "gpt_oss", "lfm2"])
def test_a_layout_that_only_mlx_reads_is_not_merged(tiny_model, kind):
    with pytest.raises(InvalidInput, match="MLX's layout"):
        merged.check_layout(described(tiny_model(kind)))
