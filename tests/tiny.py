"""Tiny seeded random-weight models that stock `mlx_lm.load` loads, one for each architecture under test.

python -m tests.tiny KIND FOLDER
"""

import importlib
import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np

from tests import templates

KINDS = ("llama", "qwen2", "qwen3", "qwen3_5", "gemma3", "gemma4", "llama-4bit")
WITHOUT_DOWN_PROJ = ("qwen3_moe", "mixtral", "gpt_oss", "lfm2")

SPECIAL_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
VOCAB_SIZE = 640
HIDDEN_SIZE = 64
CHAT_TEMPLATE = (
    "{% if tools %}{{ '<|im_start|>system\n' + tools | tojson + '<|im_end|>\n' }}{% endif %}"
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\n' + message['content'] }}"
    "{% for tool_call in message.tool_calls | default([]) | map(attribute='function') %}"
    "{{ '<tool_call>' + {'name': tool_call.name, 'arguments': tool_call.arguments} | tojson }}</tool_call>"
    "{% endfor %}"
    "{{ '<|im_end|>\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)

# Four heads of 32 on a hidden size of 64: no projection is square, so a transposed one cannot pass.
_COMMON: dict[str, Any] = {
    "vocab_size": VOCAB_SIZE,
    "hidden_size": HIDDEN_SIZE,
    "intermediate_size": 160,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 1,
    "head_dim": 32,
    "rms_norm_eps": 1e-6,
    "max_position_embeddings": 2048,
    "rope_theta": 10000.0,
    "pad_token_id": SPECIAL_TOKENS.index("<|endoftext|>"),
    "eos_token_id": SPECIAL_TOKENS.index("<|im_end|>"),
}
_WINDOWED = {"sliding_window": 8, "sliding_window_pattern": 2}
_EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2, "intermediate_size": 32}
_CONFIGS: dict[str, dict[str, Any]] = {
    "llama": {"model_type": "llama", "tie_word_embeddings": False},
    "llama-4bit": {
        "model_type": "llama",
        "tie_word_embeddings": True,
        "quantization": {"group_size": 32, "bits": 4},
    },
    # Qwen2 derives its head size from the hidden size, so its q and o projections are always square.
    "qwen2": {"model_type": "qwen2", "tie_word_embeddings": True, "num_attention_heads": 2},
    "qwen3": {"model_type": "qwen3", "tie_word_embeddings": False},
    "qwen3_5": {
        "model_type": "qwen3_5",
        "tie_word_embeddings": False,
        "full_attention_interval": 2,
        "linear_num_key_heads": 1,
        "linear_num_value_heads": 3,
        "linear_key_head_dim": 32,  # Metal's kernel needs a multiple of 32
        "linear_value_head_dim": 32,
    },
    "gemma3": {
        "model_type": "gemma3_text",
        "tie_word_embeddings": True,
        "query_pre_attn_scalar": 32,
        **_WINDOWED,
    },
    "gemma4": {
        "model_type": "gemma4_text",
        "tie_word_embeddings": True,
        "num_hidden_layers": 6,
        "num_kv_shared_layers": 2,
        "global_head_dim": 48,
        "hidden_size_per_layer_input": 16,
        "vocab_size_per_layer_input": VOCAB_SIZE,
        **_WINDOWED,
    },
    "qwen3_moe": {
        "model_type": "qwen3_moe",
        "tie_word_embeddings": False,
        "num_experts": 4,
        "num_experts_per_tok": 2,
        "decoder_sparse_step": 1,
        "mlp_only_layers": [],
        "moe_intermediate_size": 32,
        "norm_topk_prob": True,
    },
    "mixtral": {"model_type": "mixtral", "tie_word_embeddings": False, **_EXPERTS},
    "gpt_oss": {"model_type": "gpt_oss", "tie_word_embeddings": False, "sliding_window": 8, **_EXPERTS},
    "lfm2": {
        "model_type": "lfm2",
        "tie_word_embeddings": True,
        "layer_types": ["conv", "full_attention"] * 2,
        "norm_eps": 1e-6,
        "conv_bias": False,
        "conv_L_cache": 3,
        "block_dim": HIDDEN_SIZE,
        "block_multiple_of": 32,
        "block_ffn_dim_multiplier": 1.0,
        "block_auto_adjust_ff_dim": False,
    },
}

_WORDS = """
the of and to in is it that was for on are as with they at be this have from or one had by but not what all
were we when your can there use an each which she do does did how their if will up other about out many then
them so some her his would make like into time has two three more go see number no way could people my our
than first been call who its now find long day get made may you yes know tell me why where name live lives
work works city capital country river color favorite sister brother friend dog cat team port database server
staging run runs called answer question helpful hello please thanks actually remember blue red green new old
"""
_OPENINGS = (
    "What Who Where Which When How Why The My Our Your It Is Tell Hello You No Yes system user assistant"
)


def build(kind: str, folder: Path, template: str | None = None, dtype: str = "float32") -> Path:
    """Write the model into `folder` and return it. The same kind always gives the same weights."""
    kinds = KINDS + WITHOUT_DOWN_PROJ
    if kind not in kinds:
        raise ValueError(f"unknown kind {kind!r}; choose from {', '.join(kinds)}")
    config = _COMMON | _CONFIGS[kind]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    _write_weights(config, folder, seed=kinds.index(kind), dtype=dtype)
    write_tokenizer(folder, template)
    return folder


def _write_weights(config: dict[str, Any], folder: Path, seed: int, dtype: str) -> None:
    import mlx.core as mx
    import mlx.nn as nn
    from mlx.utils import tree_flatten

    module = importlib.import_module(f"mlx_lm.models.{config['model_type']}")
    model = module.Model(module.ModelArgs.from_dict(dict(config)))
    if config["tie_word_embeddings"]:
        model.pop("lm_head", None)
    rng = np.random.default_rng(seed)
    model.load_weights(
        [
            (name, mx.array(_draw(name, value.shape, config, rng).astype(np.float32)))
            for name, value in tree_flatten(model.parameters())
        ]
    )
    model.set_dtype(getattr(mx, dtype))
    if "quantization" in config:
        nn.quantize(model, **config["quantization"])
    weights = dict(tree_flatten(model.parameters()))
    mx.save_safetensors(str(folder / "model.safetensors"), weights, metadata={"format": "mlx"})


def _draw(name: str, shape: tuple[int, ...], config: dict[str, Any], rng: np.random.Generator) -> np.ndarray:
    noise = rng.standard_normal(shape)
    if name.endswith(("lm_head.weight", "embed_tokens.weight")):
        # The last norm fixes the hidden state's length at 8, so rows of norm 2 allow a logit of 16.
        return 2 * noise / np.linalg.norm(noise, axis=-1, keepdims=True)
    if name.endswith(("bias", "A_log")):
        return 0.1 * noise
    if len(shape) == 1:
        # Gemma 3 stores a norm's gain less one.
        return 0.05 * noise + (config["model_type"] != "gemma3_text")
    # Modest writes to the residual stream keep each token's identity visible to the upper layers.
    gain = (
        0.3 if name.endswith(("o_proj.weight", "out_proj.weight", "down_proj.weight", "w2.weight")) else 1.0
    )
    is_stack_of_experts = len(shape) == 3 and "conv" not in name
    return gain * noise / math.sqrt(shape[-1] if is_stack_of_experts else math.prod(shape[1:]))


def write_tokenizer(folder: Path, template: str | None = None) -> None:
    """With a template from `tests.templates`, the vocabulary has that one's control tokens too."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCAB_SIZE,
        special_tokens=SPECIAL_TOKENS + templates.control_tokens(template or ""),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    words = [f" {word}" for word in _WORDS.split()] + _OPENINGS.split()
    # Rarer capitalised forms use up the merges that remain, so every row of the head is a real token.
    tokenizer.train_from_iterator(words * 20 + _WORDS.title().split(), trainer)
    assert tokenizer.get_vocab_size() == VOCAB_SIZE
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "eos_token": "<|im_end|>",
        "pad_token": "<|endoftext|>",
        "chat_template": template or CHAT_TEMPLATE,
        "clean_up_tokenization_spaces": False,
        "model_max_length": _COMMON["max_position_embeddings"],
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2))


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in KINDS:
        sys.exit(f"usage: python -m tests.tiny {{{','.join(KINDS)}}} FOLDER")
    print(build(sys.argv[1], Path(sys.argv[2])))
