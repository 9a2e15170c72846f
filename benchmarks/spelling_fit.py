"""Fits actors/inference/listening/spelling.safetensors, in under a minute on one core. Needs PyTorch.

python benchmarks/spelling_fit.py
"""

import random
import tomllib
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, dropout

from afterturn.actors.inference.listening import networks, spelling
from afterturn.actors.inference.recall.encoder import Encoder

PARTS = tomllib.loads((Path(__file__).parent / "data/spelling.toml").read_text("utf-8"))
LAYERS = {"token": (768, 64), "sentence": (128, 64), "rule": (64, len(spelling.RULES) + 1)}
COUNT, EPOCHS, BATCH = 4000, 12, 64


def demand() -> tuple[str, str]:
    """Its words, and the rule that it is."""
    subjects = PARTS["subjects"]
    stance = random.choices(("only", "never", "partly", "stop", "whole", "others"), (5, 6, 7, 1, 2, 1))[0]
    if stance == "others":
        return random.choice(PARTS["others"]), "none"
    if stance == "whole":
        return random.choice([(text, rule) for rule, texts in PARTS["whole"].items() for text in texts])
    cases = {"lower": "lower", "capitals": "upper", "upper": "upper"}
    marks = {each: each for each in subjects if each in spelling.RULES and each not in cases}
    rules = {"only": cases, "never": marks | {"capitals": "lower"}}.get(stance, {})
    # "Write in commas" and "no lowercase" have no one meaning, and are left out.
    usual = {"partly": [*subjects, *cases], "stop": [*cases], "never": [*rules, "capitals", "upper"]}
    subject = random.choice([*usual.get(stance, [*rules, "lower"]), "other"])
    frame, words = random.choice(PARTS[stance]), random.choice(subjects[subject])
    if stance == "never" and subject == "upper":
        words = "all caps"
    return frame.format(x=words, y=random.choice(PARTS["parts"])), rules.get(subject, "none")


def preference() -> tuple[str, str, bool]:
    """Its words, its rule, and whether it asks for more."""
    text, rule = demand()
    if more := random.random() < 0.15:
        text = random.choice((" and ", ", and ", ", ", ". Also ")).join(
            random.sample([text, random.choice(PARTS["others"])], 2)
        )
    lead, tail = (random.choice(PARTS[each]) * (random.random() < 0.3) for each in ("leads", "tails"))
    return f"{lead}{text}{tail}{random.choice(('.', '.', '', '!'))}".lower(), rule, more


def fit() -> dict[str, torch.Tensor]:
    rows = sorted({preference() for _ in range(COUNT)})
    states = [networks.states(each) for each in Encoder(networks.ENCODER).read([row[0] for row in rows])]
    rules = torch.tensor([[*spelling.RULES].index(rule) for _, rule, _ in rows])
    more = torch.tensor([float(each) for *_, each in rows])
    weights = {f"{name}.weight": torch.randn(shape) / (2 * shape[0]) ** 0.5 for name, shape in LAYERS.items()}
    weights |= {f"{name}.bias": torch.zeros(shape[1]) for name, shape in LAYERS.items()}
    optimizer = torch.optim.AdamW([each.requires_grad_() for each in weights.values()], weight_decay=0.1)
    for epoch in range(EPOCHS):
        optimizer.param_groups[0]["lr"] = 3e-3 * (1 - epoch / EPOCHS)
        for batch in torch.randperm(len(rows)).split(BATCH):
            tokens, mask = map(torch.from_numpy, networks.padded([states[at] for at in batch]))
            tokens = tokens * dropout(torch.ones(len(batch), 1, tokens.shape[-1]), 0.3)
            found = spelling.logits(torch, weights, tokens, mask)
            loss = cross_entropy(found[:, :-1], rules[batch], label_smoothing=0.02)
            optimizer.zero_grad()
            (loss + binary_cross_entropy_with_logits(found[:, -1], more[batch])).backward()
            optimizer.step()
    return weights


if __name__ == "__main__":
    torch.manual_seed(0)
    random.seed(0)
    halved = {name: each.detach().numpy().astype(np.float16) for name, each in fit().items()}
    save_file(halved, Path(spelling.__file__).with_suffix(".safetensors"))
