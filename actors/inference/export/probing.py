"""Examines a model with a LoRA always on, and no gate: the way that other runtimes run it."""

from collections.abc import Generator, Sequence

import numpy as np

from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.decoder import Decoder, Decoding
from afterturn.actors.inference.model.loss import log_softmax
from afterturn.actors.inference.model.network import Lora
from afterturn.actors.inference.training.rows import Rows, TokenRow, in_passes
from afterturn.schemas.base import Array
from afterturn.schemas.lessons import Turn
from afterturn.schemas.messages.weights import Exam, Probed

_REPLY_TOKENS = 24
_REPLIES_AT_ONCE = 32
# Bounds the memory of a long answer's logits.
_CHUNK = 128


def probe(base: BaseModel, loras: Sequence[Lora], exam: Exam) -> Generator[None, None, Probed]:
    """Each LoRA needs a `block` name of its own, by which its keys and values are cached."""
    rows, right = list(map(Rows(base.template).of, exam.examples)), dict[int, bool]()
    for group in in_passes(rows):  # which bounds the keys and values that are held at once
        right |= zip(group, (yield from _give_answers(base, loras, [rows[at] for at in group])), strict=True)
    replies, firsts = [], []
    for start in range(0, len(exam.questions), _REPLIES_AT_ONCE):
        texts, logits = yield from _replies(base, loras, exam.questions[start : start + _REPLIES_AT_ONCE])
        replies += texts
        firsts += logits
    log_probs = log_softmax(np.stack(firsts)) if firsts else np.empty((0, 0), np.float32)
    return Probed(right=[right[at] for at in range(len(rows))], replies=replies, first_log_probs=log_probs)


def _give_answers(
    base: BaseModel, loras: Sequence[Lora], rows: Sequence[TokenRow]
) -> Generator[None, None, list[bool]]:
    caches = yield from base.prefixes.fill_all(
        [row.tokens[: row.answer_positions.start] for row in rows], loras
    )
    decoder, right = Decoder(base.network), []
    for row, cache in zip(rows, caches, strict=True):
        inputs, given = row.tokens[row.answer_positions], list[int]()
        decoding = Decoding(inputs[0], cache, loras)
        for start in range(0, len(inputs), _CHUNK):
            given += (int(each.argmax()) for each in decoder.along(decoding, inputs[start : start + _CHUNK]))
            yield
            if given != list(row.targets[: len(given)]):
                break
        right.append(given == list(row.targets))
    return right


def _replies(
    base: BaseModel, loras: Sequence[Lora], questions: Sequence[str]
) -> Generator[None, None, tuple[list[str], list[Array]]]:
    prompts = [base.template.prompt([Turn(role="user", content=question)]) for question in questions]
    filled = yield from base.prefixes.fill_each([prompt[:-1] for prompt in prompts], loras)
    written: dict[Decoding, list[int]] = {
        Decoding(prompt[-1], cache, loras): [] for prompt, (cache, _) in zip(prompts, filled, strict=True)
    }
    # A decoder of its own, because the actor's holds the batch of the replies under way.
    decoder, rows, firsts = Decoder(base.network), list(written), list[Array]()
    for _ in range(_REPLY_TOKENS):
        logits = decoder.step(rows)
        firsts = firsts or logits
        for row, each in zip(rows, logits, strict=True):
            row.token = int(each.argmax())
        rows = [row for row in rows if row.token not in base.template.stop_tokens]
        if not rows:
            break
        for row in rows:
            written[row].append(row.token)
        yield
    return [base.template.tokenizer.decode(tokens) for tokens in written.values()], firsts
