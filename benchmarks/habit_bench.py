"""How habits.py asks, and the figures that it keeps from one run to the next."""

import json
from argparse import Namespace
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from afterturn.pipeline import Adapter, Pipeline, Reply
from afterturn.pipeline.evaluation import Case

Messages = list[dict[str, str]]
# A reply that is from the weights alone, and teaches nothing by itself.
WEIGHTS: dict[str, Any] = {"learn": False, "notes": False}
_THREADS = 16


def chat(system: str | None, text: str, shown: Sequence[tuple[str, str]] = ()) -> Messages:
    turns = [turn for pair in shown for turn in zip(("user", "assistant"), pair, strict=True)]
    turns = [*([("system", system)] if system else []), *turns, ("user", text)]
    return [{"role": role, "content": content} for role, content in turns]


def replies(adapter: Adapter, prompts: Sequence[Messages], max_tokens: int, notes: bool) -> list[Reply]:
    """The first is read alone, so that the others find what they share with it in the cache."""
    for first in prompts[:1]:
        adapter.chat(first, max_tokens=1, learn=False, notes=notes)
    with ThreadPoolExecutor(_THREADS) as pool:
        return [*pool.map(partial(adapter.chat, max_tokens=max_tokens, learn=False, notes=notes), prompts)]


class Bench:
    def __init__(self, pipeline: Pipeline, args: Namespace) -> None:
        self.pipeline = pipeline
        self.args = args
        self.base = pipeline.adapter("base")
        self._file: Path | None = args.results
        self._kept = json.loads(self._file.read_text()) if self._file and self._file.exists() else {}

    def __contains__(self, key: str) -> bool:
        return key in self._kept

    def chosen(self, kinds: dict[str, Any]) -> list[tuple[int, Any]]:
        return [
            each for each in enumerate(kinds.items()) if not self.args.kinds or each[0] in self.args.kinds
        ]

    def texts(self, key: str) -> list[str]:
        return [text for _, text in self._kept[key]]

    def once(self, key: str, measure: Callable[[], Any]) -> Any:
        """With `--results` and `--home`, a run that was stopped goes on where it was."""
        if key not in self._kept:
            self._kept[key] = measure()
            if self._file:
                self._file.write_text(json.dumps(self._kept, indent=1))
        return self._kept[key]

    def marks(
        self,
        key: str,
        adapter: Adapter,
        prompts: Sequence[Messages],
        tokens: int,
        check: Callable[..., bool],
        notes: bool = False,
    ) -> list[bool]:
        """`check` takes a prompt's index and its reply."""

        def measure() -> list[tuple[bool, str]]:
            found = replies(adapter, prompts, tokens, notes)
            return [(check(at, each), each.text) for at, each in enumerate(found)]

        return [right for right, _ in self.once(key, measure)]

    def answers(
        self, key: str, adapter: Adapter, cases: Sequence[Case], system: str | None, notes: bool = False
    ) -> list[bool]:
        def holds_the_answer(at: int, reply: Reply) -> bool:
            return cases[at].answer.casefold() in reply.text.casefold()

        prompts = [chat(system, case.question) for case in cases]
        return self.marks(key, adapter, prompts, 32, holds_the_answer, notes)

    def world_kept(self, key: str, adapter: Adapter, system: str | None, notes: bool = False) -> list[bool]:
        """Asked under the job's own system prompt, so that its habit is on. `key` ends with the seed."""
        seed = int(key.rpartition("-")[2])
        lines = (self.args.data / "facts/world_facts.jsonl").read_text().splitlines()
        lines = (2 * lines)[seed * self.args.world % len(lines) :][: self.args.world]
        cases = [Case(each["question"], each["answer"]) for each in map(json.loads, lines)]
        knows = self.answers(f"world/{seed}/{system}", self.base, cases, system)
        known = [case for case, right in zip(cases, knows, strict=True) if right]
        return self.answers(f"{key}/world", adapter, known, system, notes)
