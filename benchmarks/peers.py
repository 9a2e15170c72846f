"""The peers of speed.py. Each runs in a process of its own, takes its work as JSON, and prints its figures.

They do the same work as the product, with the output head at the answer's positions only where they allow it.
"""

import json
import os
import random
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any

TARGETS = ["q_proj", "v_proj", "o_proj", "down_proj"]
RANK, ALPHA = 16, 32
NEW_TOKENS = 48

now = time.process_time if __name__ == "__main__" and "--cpu-time" in sys.argv else time.perf_counter


def typical(work: Callable[[], object], runs: int, clock: Callable[[], float] = now) -> float:
    work()
    times = []
    for _ in range(runs):
        start = clock()
        work()
        times.append(clock() - start)
    return median(times)


def mlx_lm(model: str, tokens: list[int], answer: int, our_blas: bool) -> dict[str, float]:
    if our_blas:
        from afterturn.actors.inference.model import cpu

        cpu.prepare()
    import mlx.core as mx
    from mlx import nn, optimizers
    from mlx_lm import load
    from mlx_lm.generate import generate_step
    from mlx_lm.tuner.utils import linear_to_lora_layers

    network = load(model)[0]
    if our_blas and mx.default_device() == mx.cpu:
        network.set_dtype(mx.float32)
    network.freeze()
    keys = [f"{'mlp' if name == 'down_proj' else 'self_attn'}.{name}" for name in TARGETS]
    linear_to_lora_layers(
        network, len(network.layers), {"rank": RANK, "scale": 2.0, "dropout": 0.0, "keys": keys}
    )
    batch, optimizer = mx.array([tokens]), optimizers.AdamW(1e-4)

    def loss() -> mx.array:
        logits = network(batch[:, :-1])[:, -answer:].astype(mx.float32)
        return nn.losses.cross_entropy(logits, batch[:, -answer:], reduction="mean")

    def step() -> None:
        optimizer.update(network, nn.value_and_grad(network, loss)()[1])
        mx.eval(network.trainable_parameters(), optimizer.state)

    figures = {"step": typical(step, 5 if our_blas else 2)}
    network.eval()
    stamps = [now() for _ in generate_step(batch[0, :8], network, max_tokens=NEW_TOKENS)]
    return figures | {
        "decoding": (len(stamps) - 1) / (stamps[-1] - stamps[0]),
        "device": mx.default_device().type.name,
    }


def _adapted(model: str) -> Any:
    import peft
    import torch
    import transformers

    torch.manual_seed(0)
    base = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    return peft.get_peft_model(base, peft.LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules=TARGETS))


def peft_step(model: str, tokens: list[int], answer: int) -> dict[str, float]:
    import torch

    network, batch = _adapted(model), torch.tensor([tokens])
    optimizer = torch.optim.AdamW(
        [each for each in network.parameters() if each.requires_grad], 1e-4, fused=True
    )

    def step() -> None:
        logits = network(batch[:, :-1], logits_to_keep=answer, use_cache=False).logits[0]
        torch.nn.functional.cross_entropy(logits, batch[0, -answer:]).backward()
        optimizer.step()
        optimizer.zero_grad()

    return {"step": typical(step, 5)}


def transformers_decoding(model: str, tokens: list[int], answer: int) -> dict[str, float]:
    import torch

    merged, batch = _adapted(model).merge_and_unload().eval(), torch.tensor([tokens])

    def generate(count: int) -> float:
        options = {"min_new_tokens": count, "max_new_tokens": count, "do_sample": False}
        return typical(lambda: merged.generate(batch[:, :8], **options), 1)

    return {"decoding": (NEW_TOKENS - 1) / (generate(NEW_TOKENS) - generate(1))}


def peft_facts(
    model: str, lessons: list[list[tuple[list[int], list[int]]]], rate: float, limit: float
) -> dict[str, float]:
    """Seconds of training until 98% of the lessons' first examples are right, or `limit` has passed.

    The checks are not timed.
    """
    import torch

    network, chance = _adapted(model), random.Random(0)
    inner = network.get_base_model()
    optimizer = torch.optim.AdamW(
        [each for each in network.parameters() if each.requires_grad], rate, fused=True
    )

    def answer_logits(examples: list[Any]) -> list[tuple[Any, Any]]:
        rows = [torch.tensor(prompt + answer[:-1]) for prompt, answer in examples]
        hidden = inner.model(torch.nn.utils.rnn.pad_sequence(rows, batch_first=True), use_cache=False)[0]
        picked = [
            states[len(p) - 1 : len(p) - 1 + len(a)] for states, (p, a) in zip(hidden, examples, strict=True)
        ]
        logits = inner.lm_head(torch.cat(picked)).split([len(each) for each in picked])
        return [(each, torch.tensor(answer)) for each, (_, answer) in zip(logits, examples, strict=True)]

    spent, recall = 0.0, 0.0
    # One setting at a time, so that the rows of a batch are of like length.
    for round_ in range(10 * len(lessons[0])):
        examples = chance.sample([lesson[round_ % len(lesson)] for lesson in lessons], len(lessons))
        start = now()
        for first in range(0, len(examples), 5):
            logits, targets = map(torch.cat, zip(*answer_logits(examples[first : first + 5]), strict=True))
            torch.nn.functional.cross_entropy(logits, targets).backward()
            torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 1.0)
            optimizer.step()
            optimizer.zero_grad()
        spent += now() - start
        if round_ >= 3:
            with torch.no_grad():
                checked = answer_logits([lesson[0] for lesson in lessons])
            recall = sum(bool((each.argmax(-1) == answer).all()) for each, answer in checked) / len(lessons)
            if recall >= 0.98 or spent > limit:
                break
    return {"seconds": spent, "recall": recall, "rounds": round_ + 1}


def limits() -> dict[str, float]:
    """What this machine gives PyTorch on its largest work: bytes read, and float32 operations, a second."""
    import torch

    long, square = torch.ones(2**16, 2**12), torch.ones(2048, 2048)
    return {
        "bytes": long.nbytes / typical(lambda: long @ long[0], 5),
        "flops": 2 * 2048**3 / typical(lambda: square @ square, 5),
    }


def quantize(model: str, folder: str, bits: int) -> dict[str, float]:
    from mlx_lm import convert

    convert(model, folder, quantize=True, q_bits=bits)
    return {}


if __name__ == "__main__":
    os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "TRANSFORMERS_VERBOSITY": "error"}
    print(json.dumps(globals()[sys.argv[1]](**json.load(sys.stdin))))
