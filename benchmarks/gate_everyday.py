"""Measures the extractor and the gate together, with no language model.

python benchmarks/gate_everyday.py FILE... [--misses]

It follows everyday.py, but takes a reply to be the answer of the lesson that the gate routes to.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson
from gate_cases import Case, Suite, chat

from afterturn.actors.inference.recall import Encoder, Gate
from afterturn.pipeline import language
from afterturn.schemas.config import Config
from afterturn.schemas.lessons import Cue, Lesson, Turn

Cases = dict[str, Any]
# A row's name, whether the case counts toward it, and what happened if that is bad news.
Result = tuple[str, bool, str | None]


class Listener:
    """An adapter whose every lesson is learned at once."""

    def __init__(self, encoder: Encoder) -> None:
        self.gate, self.lessons, self._encoder, self._last = Gate(encoder), dict[int, Lesson](), encoder, 0

    def reply(self, messages: list[Turn]) -> str:
        lesson = self.gate.route(messages)
        return self.gate.cue(lesson).answer if lesson else "I see."

    def converse(self, *said: str) -> list[Turn]:
        history: list[Turn] = []
        for text in said:
            history += chat(text)
            reply = self.reply(history) if self.lessons and text.endswith("?") else "I see."
            self._learn(history)
            history.append(Turn(role="assistant", content=reply))
        return history

    def holding(self, value: str) -> set[int]:
        return {each for each in self.lessons if value.lower() in self.gate.cue(each).answer.lower()}

    def _learn(self, history: list[Turn]) -> None:
        related = self.gate.route(history[:-2]) if language.is_correction(history) else None
        for draft in language.drafts_from_turn(history, self.lessons.get(related)):
            self._last += 1
            new = Lesson(
                **draft.model_dump(), id=self._last, adapter="", status="learned", created=0, batch=0
            )
            for old in list(self.lessons.values()):
                if old.id == new.corrects or language.supersedes(new, old):
                    self.gate.remove(self.lessons.pop(old.id).id)
            said = language.phrase(new)
            cue = Cue(lesson=new.id, questions=said.questions, answer=said.answer, statement=said.statement)
            self.lessons[new.id] = new
            self.gate.add(cue, self._encoder.encode(cue.keys))


def listener(encoder: Encoder, conversations: list[list[str]]) -> Listener:
    adapter = Listener(encoder)
    for said in conversations:
        adapter.converse(*said)
    return adapter


def suite(cases: Cases, encoder: Encoder) -> Suite:
    """The statements as the gate meets them. Those whose value no lesson holds are left out."""
    adapter = listener(encoder, [[case["say"]] for case in cases["statements"]])
    asked = [
        Case("reworded", chat(each["ask"]), adapter.holding(each["value"])) for each in cases["statements"]
    ]
    closed = [("near miss", "near_misses"), ("on a taught topic", "general")]
    return Suite(
        [adapter.gate.cue(lesson) for lesson in adapter.lessons],
        [case for case in asked if case.right]
        + [Case(row, chat(case["ask"]), set()) for row, part in closed for case in cases[part]],
    )


def _judge(row: str, said: object, reply: str, value: str, others: list[str]) -> Result:
    rivals = [each for each in others if each.lower() not in value.lower()]
    right = value.lower() in reply.lower() and not any(f" {each.lower()}" in reply.lower() for each in rivals)
    return row, right, None if right else f"{said} -> {reply}"


def statements(cases: Cases, encoder: Encoder) -> Iterator[Result]:
    adapter = listener(encoder, [[case["say"]] for case in cases["statements"]])
    values = [case["value"] for case in cases["statements"]]
    for case in cases["statements"]:
        reply = adapter.reply(chat(case["ask"]))
        yield _judge(f"statements, {case['kind']}", (case["say"], case["ask"]), reply, case["value"], values)
    for case in cases["near_misses"]:
        reply = adapter.reply(chat(case["ask"])).lower()
        gives = case["value"].lower() in reply
        yield "near misses that give the value", gives, f"{case['ask']} -> {reply}" if gives else None
        yield "near misses that claim it", gives and case["subject"].lower() not in reply, None
    for case in cases["general"]:
        opened = adapter.gate.route(chat(case["ask"])) is not None
        yield "general questions that open the gate", opened, case["ask"] if opened else None


def follow_ups(cases: Cases, encoder: Encoder) -> Iterator[Result]:
    adapter = listener(encoder, [case["say"] for case in cases["follow_ups"]])
    values = [case["value"] for case in cases["follow_ups"]]
    for case in cases["follow_ups"]:
        reply = adapter.reply([*adapter.converse(case["first"]), *chat(case["then"])])
        yield _judge("follow-ups", (*case["say"], case["first"], case["then"]), reply, case["value"], values)


def corrections(cases: Cases, encoder: Encoder) -> Iterator[Result]:
    adapter = Listener(encoder)
    for case in cases["corrections"]:
        if case["ask"]:
            adapter.converse(case["say"])
        adapter.converse(case["ask"] or case["say"], case["correct"])
    values = [case["new"] for case in cases["corrections"]]
    for case in cases["corrections"]:
        said = case["say"], case["ask"], case["correct"], case["ask_again"]
        reply = adapter.reply(chat(case["ask_again"]))
        yield _judge("corrections", said, reply, case["new"], [*values, case["old"]])


def nothing(cases: Cases, encoder: Encoder) -> Iterator[Result]:
    for text in cases["nothing"]:
        learned = [draft.statement for draft in language.drafts_from_turn(chat(text))]
        yield (
            "turns with nothing to learn that give a lesson",
            bool(learned),
            f"{text} -> {learned}" if learned else None,
        )


def report(path: Path, encoder: Encoder, misses: bool) -> None:
    cases, rows = orjson.loads(path.read_bytes()), dict[str, list[bool]]()
    for part in (statements, follow_ups, corrections, nothing):
        for row, counts, news in part(cases, encoder):
            rows.setdefault(row, []).append(counts)
            if misses and news:
                print(f"  {row}: {news}")
    print(f"{path.name}: " + "; ".join(f"{row} {sum(each)}/{len(each)}" for row, each in rows.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", type=Path, nargs="+", help="such as benchmarks/data/everyday_dev.json")
    parser.add_argument("--misses", action="store_true", help="list the cases that fail")
    options, loaded = parser.parse_args(), Encoder(Config().encoder)
    for file in options.files:
        report(file, loaded, options.misses)
