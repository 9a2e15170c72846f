"""Runs llama.cpp's server on a Llama model and a GGUF adapter, for the export benchmark and its test.

conda-forge's llama.cpp comes without the converter, so the base model's GGUF is written here.
"""

import contextlib
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import gguf
import httpx
import numpy as np
import orjson

from afterturn.pipeline.export.formats.files import read_json, read_tensors

SERVER = shutil.which("llama-server")
ABSENT = "llama-server is not on PATH: install conda-forge's llama.cpp"

_START_SECONDS = 120


def convert(folder: Path, path: Path) -> None:
    config = read_json(folder / "config.json")
    heads, shared = config["num_attention_heads"], config["num_key_value_heads"]
    width = config.get("head_dim") or config["hidden_size"] // heads
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(shared)
    for add in (writer.add_key_length, writer.add_value_length, writer.add_rope_dimension_count):
        add(width)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(writer, folder, config["eos_token_id"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    within_head = np.array([row // 2 + row % 2 * width // 2 for row in range(width)])
    for name, tensor in read_tensors(folder / "model.safetensors").items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            tensor = tensor[np.concatenate([start + within_head for start in range(0, len(tensor), width)])]
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextlib.contextmanager
def serving(folder: Path, adapter: Path) -> Iterator[httpx.Client]:
    """On a Unix socket. A request with `"lora": [{"id": 0, "scale": 0}]` gets the base model."""
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        base, socket, log = (Path(scratch, name) for name in ("base.gguf", "llama.sock", "log"))
        convert(folder, base)
        options = ["--host", socket, "--offline", "--jinja", "--ctx-size", "1024", "--parallel", "1"]
        options += ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off", "--threads", "1"]
        with (
            log.open("wb") as output,
            subprocess.Popen(
                [SERVER, "--model", base, "--lora", adapter, *options], stdout=output, stderr=output
            ) as server,
            httpx.Client(
                transport=httpx.HTTPTransport(uds=str(socket)), base_url="http://localhost", timeout=120
            ) as client,
        ):
            try:
                deadline = time.monotonic() + _START_SECONDS
                while not _is_up(client):
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError(
                            f"llama-server did not start:\n{log.read_text(errors='replace')[-2000:]}"
                        )
                    time.sleep(0.1)
                yield client
            finally:
                server.kill()


def answer(client: httpx.Client, question: str, max_tokens: int = 32) -> tuple[str, str]:
    """The greedy reply, and its finish reason."""
    body = {"messages": [{"role": "user", "content": question}], "temperature": 0, "max_tokens": max_tokens}
    choice = client.post("/v1/chat/completions", json=body).raise_for_status().json()["choices"][0]
    return choice["message"]["content"], choice["finish_reason"]


def _is_up(client: httpx.Client) -> bool:
    try:
        return client.get("/health").is_success
    except httpx.TransportError:
        return False


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, end: int) -> None:
    tokenizer = orjson.loads((folder / "tokenizer.json").read_bytes())
    vocabulary, controls = tokenizer["model"]["vocab"], {each["id"] for each in tokenizer["added_tokens"]}
    kinds = [
        gguf.TokenType.CONTROL if each in controls else gguf.TokenType.NORMAL
        for each in range(len(vocabulary))
    ]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm" if "Digits" in str(tokenizer["pre_tokenizer"]) else "gpt-2")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(kinds)
    writer.add_token_merges(
        [each if isinstance(each, str) else " ".join(each) for each in tokenizer["model"]["merges"]]
    )
    writer.add_eos_token_id(end)
    writer.add_add_bos_token(False)
    writer.add_chat_template(read_json(folder / "tokenizer_config.json")["chat_template"])
