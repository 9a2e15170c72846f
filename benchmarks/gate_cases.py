"""The cases on which the gate is fitted and measured: lessons, and conversations with the right route."""

import random
from dataclasses import dataclass, field
from pathlib import Path

import orjson

from afterturn.actors.inference.recall import Encoder, Gate
from afterturn.pipeline import language
from afterturn.schemas.lessons import Cue, Draft, Turn

DATA = Path(__file__).parent / "data"
WORLD = "gate_world.txt"
CLOSED_ROWS = {"-": "near miss", "~": "other relation", "?": "on a taught topic"}


@dataclass
class Case:
    row: str
    messages: list[Turn]
    # Empty if the gate should stay closed.
    right: set[int]
    # The lessons that must not answer, when others might do so fairly. None stands for all.
    wrong: set[int] | None = None

    def passes(self, lesson: int | None) -> bool:
        if self.right:
            return lesson in self.right
        return lesson is None or (self.wrong is not None and lesson not in self.wrong)


@dataclass
class Suite:
    """One adapter's lessons, and what is asked of it."""

    cues: list[Cue] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)

    def teach(self, *drafts: Draft) -> set[int]:
        first = len(self.cues) + 1
        for lesson, draft in enumerate(drafts, first):
            said = language.phrase(draft)
            self.cues.append(
                Cue(lesson=lesson, questions=said.questions, answer=said.answer, statement=said.statement)
            )
        return set(range(first, len(self.cues) + 1))

    def gate(self, encoder: Encoder) -> Gate:
        gate = Gate(encoder)
        for cue in self.cues:
            gate.add(cue, encoder.encode(cue.keys))
        return gate


def chat(*texts: str) -> list[Turn]:
    return [Turn(role="assistant" if index % 2 else "user", content=text) for index, text in enumerate(texts)]


def pair(question: str, answer: str) -> Draft:
    return Draft(form="question", question=question, answer=answer)


def lines(name: str) -> list[list[str]]:
    return [line.split(" | ") for line in (DATA / name).read_text().splitlines() if line[0] != "#"]


def general_questions(world: str) -> list[Case]:
    return [Case("general", chat(line[0]), set()) for line in lines(world) if len(line) == 1]


def zsre(data: Path, taught: range, untaught: range, world: str = WORLD) -> Suite:
    records, suite = orjson.loads((data / "facts/zsre_1000.json").read_bytes()), Suite()
    for record in (records[index] for index in taught):
        lessons = suite.teach(pair(record["src"], record["answers"][0]))
        suite.cases.append(Case("rephrased", chat(record["rephrase"]), lessons))
    suite.cases += [Case("untaught", chat(records[index]["src"]), set()) for index in untaught]
    suite.cases += general_questions(world)
    return suite


def news(world: str = WORLD) -> Suite:
    suite = Suite()
    for question, answer, *probes in (line for line in lines(world) if len(line) > 1):
        _probe(suite, suite.teach(pair(question, answer)), probes)
    suite.cases += general_questions(world)
    return suite


def users(name: str, as_questions: bool = False, world: str = WORLD) -> list[Suite]:
    """With `as_questions`, each fact is taught as its first question and its bare value."""
    suites = [Suite()]
    for statement, *rest in lines(name):
        if statement == "==":
            suites.append(Suite())
        elif as_questions:
            value, first, *probes = rest
            kept = [probe for place, probe in enumerate(probes) if probe[0] != "+" or place == 0]
            _probe(suites[-1], suites[-1].teach(pair(first[2:], value)), kept)
        else:
            _probe(suites[-1], suites[-1].teach(*language.drafts_from_statement(statement)), rest[1:])
    for suite in suites:
        suite.cases += general_questions(world)
    return suites


def _probe(suite: Suite, lessons: set[int], probes: list[str]) -> None:
    for mark, text in (probe.split(" ", 1) for probe in probes):
        if mark == ">":
            earlier, question = text.split(" > ")
            suite.cases.append(Case("follow-up", chat(earlier, "I see.", question), lessons))
        elif mark == "+":
            suite.cases.append(Case("reworded", chat(text), lessons))
        else:
            suite.cases.append(Case(CLOSED_ROWS[mark], chat(text), set(), None if mark == "?" else lessons))


def lower_case(messages: list[Turn]) -> list[Turn]:
    return [Turn(role=turn.role, content=turn.content.lower().rstrip("?.")) for turn in messages]


def with_typo(messages: list[Turn]) -> list[Turn]:
    """Swaps two letters of one of the last message's longer words."""
    parts = messages[-1].content.split()
    chance = random.Random(messages[-1].content)
    if places := [place for place, part in enumerate(parts) if len(part) > 4 and part.isalpha()]:
        place = chance.choice(places)
        word = parts[place]
        at = chance.randrange(1, len(word) - 1)
        parts[place] = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    return [*messages[:-1], Turn(role="user", content=" ".join(parts))]
