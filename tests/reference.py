"""LoRA on stock mlx-lm, differentiated by `mx.grad`. It shares no code with the inference actor."""

import mlx.core as mx
import mlx.nn as nn
import numpy as np
from mlx.utils import tree_unflatten
from mlx_lm import load

from tests.tiny import SPECIAL_TOKENS

END = SPECIAL_TOKENS.index("<|im_end|>")
ANCHOR_TOKENS = 4


class _Adapted(nn.Module):
    def __init__(self, inner, change):
        super().__init__()
        self.inner = inner
        object.__setattr__(self, "change", change)

    def __call__(self, x):
        return self.inner(x) + self.change(x)


class Reference:
    def __init__(self, folder, spec):
        self.model, self.tokenizer = load(str(folder))
        self.model.train()
        self.spec = spec
        self._pairs, self._first = None, 0
        modules = dict(self.model.named_modules())
        wrapped = [(site.name, _Adapted(modules[site.name], self._change(site.name))) for site in spec.sites]
        self.model.update_modules(tree_unflatten(wrapped))

    def prompt(self, turns):
        messages = [turn.model_dump() for turn in turns]
        return list(self.tokenizer.apply_chat_template(messages, add_generation_prompt=True))

    def log_probs(self, flat, prompt, answer):
        """A row for each answer token. With no weights, the base model's."""
        self._pairs = None if flat is None else self._split(flat)
        self._first = len(prompt) - 1 if self.spec.reach == "reply" else 0
        logits = self.model(mx.array([prompt + answer[:-1]]))[0, len(prompt) - 1 :]
        return nn.log_softmax(logits)

    def loss(self, flat, examples, anchors=(), kl_weight=0.0):
        losses, divergences = [], []
        for example in examples:
            answer = [*self.tokenizer.encode(example.answer, add_special_tokens=False), END]
            rows = self.log_probs(flat, self.prompt(example.prompt), answer)
            losses.append(-mx.take_along_axis(rows, mx.array(answer)[:, None], axis=1)[:, 0])
        for prompt, reply in anchors:
            base = mx.stop_gradient(self.log_probs(None, prompt, reply))
            divergences.append((mx.exp(base) * (base - self.log_probs(flat, prompt, reply))).sum(axis=-1))
        return mx.concatenate(losses).mean() + (
            kl_weight * mx.concatenate(divergences).mean() if anchors else 0
        )

    def gradient(self, weights, examples, anchors=(), kl_weight=0.0):
        replies = [(prompt := self.prompt(anchor.prompt), self._greedy(prompt)) for anchor in anchors]
        return np.array(mx.grad(self.loss)(mx.array(weights), examples, replies, kl_weight))

    def _greedy(self, prompt):
        reply = []
        while len(reply) < ANCHOR_TOKENS and END not in reply:
            reply.append(int(self.log_probs(None, prompt, [*reply, END])[-1].argmax()))
        return reply

    def _split(self, flat):
        pairs, start, rank = {}, 0, self.spec.rank
        for site in self.spec.sites:
            middle = start + rank * site.inputs
            end = middle + rank * site.outputs
            pairs[site.name] = flat[start:middle].reshape(rank, -1), flat[middle:end].reshape(-1, rank)
            start = end
        return pairs

    def _change(self, name):
        def change(x):
            if self._pairs is None:
                return 0
            a, b = self._pairs[name]
            reached = (mx.arange(x.shape[1]) >= self._first)[:, None]
            return self.spec.scale * (x @ a.T @ b.T) * reached

        return change


def relative_error(found, expected):
    return float(np.linalg.norm(np.asarray(found) - expected) / np.linalg.norm(expected))
