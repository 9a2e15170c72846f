"""Times a model on the tuned CPU path and on MLX as installed, each in a process of its own.

python benchmarks/cpu_path.py [--model NAME] [--paths tuned float32 installed]
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable

from afterturn.actors.inference import cpu

PATHS = {
    "tuned": "the tuned path",
    "float32": "MLX as installed, in float32",
    "installed": "MLX as installed, in the model's own dtype",
}
CONTEXT = 64  # tokens already in the KV cache
TRAINED_LAYERS = 6


def best_ms(work: Callable[[], object], seconds: float) -> float:
    """The best of at least two runs: the first warms up, and other processes only ever add time."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def workloads(name: str, path: str) -> dict[str, Callable[[], object]]:
    import mlx.core as mx
    import mlx.nn as nn
    from mlx_lm import load
    from mlx_lm.models.cache import make_prompt_cache, trim_prompt_cache

    if path == "tuned":
        cpu.tune()
    model = load(name)[0]
    if path != "installed":
        model.set_dtype(mx.float32)
    body, head = model.model, model.model.embed_tokens.as_linear
    tokens = mx.arange(100, 400)[None]
    cache = make_prompt_cache(model)
    hidden = body(tokens[:, :CONTEXT], cache)
    mx.eval(hidden, model.parameters())

    def extend(rows: int) -> None:
        mx.eval(head(body(tokens[:, :rows], cache)[:, -1]).argmax())
        trim_prompt_cache(cache, rows)

    def loss(h: mx.array) -> mx.array:
        for layer in body.layers[-TRAINED_LAYERS:]:
            h = layer(h, "causal")
        return nn.losses.cross_entropy(head(body.norm(h)), tokens[:, : h.shape[1]], reduction="mean")

    def step(rows: int) -> None:
        mx.eval(mx.value_and_grad(loss)(hidden[:, :rows]))

    return {
        "decode one token": lambda: extend(1),
        "prefill 10 rows": lambda: extend(10),
        "prefill 40 rows": lambda: extend(40),
        "prefill 300 rows": lambda: extend(300),
        "train 4 rows": lambda: step(4),
        "train 16 rows": lambda: step(16),
        "train 40 rows": lambda: step(40),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a llama, head tied")
    parser.add_argument("--paths", nargs="+", choices=PATHS, default=["tuned", "installed"])
    parser.add_argument("--only", default="", help="run the workloads whose name contains this")
    parser.add_argument("--seconds", type=float, default=1.0, help="least time spent on each workload")
    args = parser.parse_args()
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

    if len(args.paths) > 1:  # a process keeps the BLAS that it first loads
        for path in args.paths:
            subprocess.run([sys.executable, *sys.argv, "--paths", path], check=True)
        return
    [path] = args.paths
    print(PATHS[path], f"({cpu.prepare().blas})" if path == "tuned" else "")
    for label, work in workloads(args.model, path).items():
        if args.only in label:
            print(f"  {label:<18}{best_ms(work, args.seconds):>9.1f} ms", flush=True)


if __name__ == "__main__":
    main()
