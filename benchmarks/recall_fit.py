"""Fits the weights that recall ships with. Needs PyTorch, and takes about 45 minutes on one core.

python benchmarks/recall_fit.py --data FOLDER [--only scorer reranker blend]

The blend rests on the other two. Each fit is seeded and runs on one thread, so on one kind of processor it
writes the same file each time.
"""

import argparse
from pathlib import Path

import blend_fit
import reranker_fit
import scorer_fit
import torch
from safetensors.numpy import save

from afterturn.actors.inference.model import cpu
from afterturn.actors.inference.recall import Encoder, reranker, rereading, scorer
from afterturn.schemas.config import Config

PARTS = {
    "scorer": (scorer_fit.fit, scorer),
    "reranker": (reranker_fit.fit, reranker),
    "blend": (blend_fit.fit, rereading),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    cpu.prepare(1)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    for fit, user in map(PARTS.__getitem__, args.only):
        torch.manual_seed(0)
        target = Path(user.__file__).with_name(user.WEIGHTS)
        target.write_bytes(save(fit(args.data, Encoder(Config().encoder, cache_bytes=2**31))))
        print(f"wrote {target}")
