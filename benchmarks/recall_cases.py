"""Labelled cases for recall: an adapter's lessons, and messages with the lessons that each needs."""

import random
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import orjson
from documents import holds

from afterturn.actors.inference.recall import Encoder, Gate, Reranker
from afterturn.actors.inference.recall.scorer import Odds
from afterturn.actors.inference.recall.text import has_question_mark
from afterturn.pipeline.readers import read
from afterturn.schemas.lessons import Cue, Turn

WRITTEN = Path(__file__).parent / "data/recall"
TASKS = Path(__file__).parent / "data/tasks"
ANY_REQUEST = "world check work advice remark"
# The score that a lesson should get if it helps, but is not needed.
HELPS = 0.3
FIRST_PERSON = re.compile(r"\b(?:i|im|my|me|mine|we|our|us|mein\w*)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Case:
    # The row of the report that it counts in.
    group: str
    text: str
    # The names of the `Kinds` that it may be.
    kinds: str
    needs: frozenset[int] = frozenset()
    # Lessons that it would be neither right nor wrong to recall.
    maybe: frozenset[int] = frozenset()
    # Lessons that are worth a note, though a good reply need not repeat them.
    helps: frozenset[int] = frozenset()
    # "answers", "confirms" or "denies", for a plain question that its lesson settles. "?" is not known.
    verdict: str = ""
    # Whether only the user could know the answer, or the lessons that show it. None is not known.
    private: bool | frozenset[int] | None = False
    history: tuple[str, ...] = ()
    # The part of the text that the labels are about, if it has been padded with other text.
    focus: str | None = None
    speaker: str | None = None
    # Lessons that it does not need, and was written to be mistaken for.
    lures: frozenset[int] = frozenset()

    @property
    def messages(self) -> list[Turn]:
        texts = [*self.history, self.text]
        return [Turn(role=("user", "assistant")[index % 2], content=text) for index, text in enumerate(texts)]


@dataclass
class Suite:
    cues: list[Cue] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)

    def teach(self, text: str, answer: str | None = None, speaker: str | None = None) -> frozenset[int]:
        """A statement, or a question with its answer."""
        form = {"questions": [text], "answer": answer} if answer else {"questions": [], "answer": text}
        self.cues.append(
            Cue(lesson=len(self.cues) + 1, statement=None if answer else text, speaker=speaker, **form)
        )
        return frozenset([len(self.cues)])

    def gate(self, encoder: Encoder, reranker: Reranker | None = None) -> Gate:
        gate = Gate(encoder, reranker)
        encoder.read([key for cue in self.cues for key in cue.keys])
        for cue in self.cues:
            gate.add(cue, encoder.encode(cue.keys))
        return gate

    def naming(self, text: str) -> frozenset[int]:
        """The lessons that hold one of the text's names."""
        names = set(re.findall(r"(?<=\s)[A-Z]\w\w+", text))
        return frozenset(cue.lesson for cue in self.cues if names & set(re.findall(r"\w+", cue.keys[0])))


def labels(case: Case, lesson: int, text: str) -> Odds:
    """For a lesson and a part of the case's text. NaN where nothing is known."""
    unknown = float("nan")
    focus = case.focus or case.text
    if focus not in text and text not in focus and not text.endswith(focus[-60:]):
        return Odds(0, 0, 0, 0, 0)
    private = lesson in case.private if isinstance(case.private, frozenset) else case.private
    if len(text) < len(focus) - 2:  # one sentence of several, which may not be the one that asks
        private = False if case.private is False else None
        if lesson in case.needs | case.helps:
            return Odds(*[unknown] * 5)
    verdicts = [lesson in case.needs and case.verdict == name for name in ("answers", "confirms", "denies")]
    if lesson in case.maybe or (lesson in case.needs and case.verdict == "?"):
        verdicts = [unknown if case.verdict or case.private else False] * 3
    needed = unknown if lesson in case.maybe else lesson in case.needs
    needed = HELPS if lesson in case.helps else needed
    return Odds(needed, *verdicts, unknown if private is None else private)


def alternatives(text: str) -> list[str]:
    return [each.strip() for each in text.split("|")]


def people(name: str) -> Iterator[Suite]:
    """The head of people.txt describes the format."""
    for block in (WRITTEN / name).read_text().split("\n\n")[1:]:
        suite, lines = Suite(), []
        for line in block.splitlines():
            if line[0] == "=":
                suite.teach(line[2:])
            else:
                lines.append((line[0], line[2:], len(suite.cues)))
        for tag, text, lesson in lines:
            suite.cases.append(_labelled(suite, tag, text, suite.cues[lesson - 1]))
        yield suite


def _labelled(suite: Suite, tag: str, text: str, cue: Cue) -> Case:
    own, needs = bool(FIRST_PERSON.search(text)), frozenset([cue.lesson])
    asking, private = "own" if own else "own world", own or None
    match tag:
        case "?":
            return Case("direct", text, asking, needs, verdict="answers", private=private)
        case ">":
            history = (suite.cases[-1].text, cue.answer.split(". ")[0])
            return Case(
                "follow-up", text, "own world", needs, verdict="answers", private=None, history=history
            )
        case "y" | "n":
            verdict = "confirms" if tag == "y" else "denies"
            return Case("yes or no", text, "check", needs, verdict=verdict, private=private)
        case "t":
            others = suite.naming(f" {cue.answer}") | suite.naming(text)
            return Case("task", text, "task advice", needs, others - needs)
        case "x":
            return Case("untold", text, f"{asking} check", private=own or suite.naming(text) or None)
        case "w":
            return Case("general", text, "world advice check")
    return Case("nothing", text, ANY_REQUEST)


def probes(name: str) -> Suite:
    """One of using.py's files."""
    written, suite = orjson.loads((WRITTEN.parent / f"{name}.json").read_bytes()), Suite()
    ids = {each["id"]: min(suite.teach(each["statement"])) for each in written["facts"]}
    for kind in ("direct", "yes_no", "tasks", "two_facts", "json", "untold", "near_miss"):
        for probe in written.get(kind, []):
            case = Case(kind, probe["ask"], "own", frozenset(map(ids.__getitem__, probe.get("facts", []))))
            suite.cases.append(
                {
                    "direct": replace(case, verdict="answers", private=True),
                    "yes_no": replace(
                        case, verdict="confirms" if probe.get("answer") else "denies", private=True
                    ),
                    "tasks": replace(case, group="task"),
                    "two_facts": replace(case, group="two facts", private=None),
                    "json": replace(case, group="a value", verdict="?", private=None),
                }.get(kind, replace(case, needs=frozenset(), lures=case.needs, private=True))
            )
    return suite


def pages(name: str) -> Iterator[Suite]:
    """One of documents.py's files. A question needs any passage that holds its answer."""
    for document in orjson.loads((WRITTEN.parent / f"{name}.json").read_bytes())["documents"]:
        suite = Suite()
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, document["name"])).write_text(document["text"], "utf-8")
            for lesson in (row.lesson for row in read(path).rows):
                suite.teach(lesson.get("statement") or lesson["question"], lesson.get("answer"))
        for question in document["questions"]:
            needs = frozenset(cue.lesson for cue in suite.cues if holds(cue.answer, question))
            suite.cases.append(
                Case("a page", question["ask"], "own world", needs, verdict="answers", private=None)
            )
        yield suite


def requesters() -> Iterator[Suite]:
    """The head of requests.txt describes the format."""
    for block in (WRITTEN / "requests.txt").read_text().split("\n\n")[1:]:
        suite, ids = Suite(), {}
        for tag, rest in (line.split(" ", 1) for line in block.splitlines()):
            letters, text = ("", rest) if tag in "x-" else rest.split(" ", 1)
            if tag == "=":
                [ids[letters]] = suite.teach(text)
                continue
            needs, maybe = (frozenset(map(ids.__getitem__, each)) for each in letters.partition("/")[::2])
            own = bool(FIRST_PERSON.search(text)) or None
            cases = {
                "t": _task(text, needs, maybe),
                "2": Case("two facts", text, "several", needs, private=None),
                "?": Case("direct", text, "own", needs, verdict="answers", private=own),
                "x": Case("untold", text, "own", private=own),
                "-": Case("nothing", text, f"task {ANY_REQUEST}"),
            }
            suite.cases.append(cases[tag])
        yield suite


def task_writers(reporting: bool) -> Iterator[Suite]:
    """One person in ten is for reporting, and the rest for fitting."""
    for name in ("home.txt", "work.txt"):
        for number, block in enumerate((TASKS / name).read_text().strip().split("\n\n")):
            if (number % 10 == 9) == reporting:
                yield marked(block)


def marked(block: str) -> Suite:
    """A request, after ">", needs the facts, after "=", whose «marked» values are in its reply, after "<"."""
    suite, values, request = Suite(), {}, ""
    for tag, line in ((line[0], line[2:]) for line in block.splitlines()):
        found, text = set(re.findall("«(.*?)»", line)), re.sub("[«»]", "", line).replace("\\n", "\n")
        if tag == "=":
            values[min(suite.teach(text))] = found
        elif tag == ">":
            request = text
        elif tag == "<":
            suite.cases.append(_task(request, frozenset(each for each in values if values[each] & found)))
    return suite


def tool_orders(split: str) -> Suite:
    suite = Suite()
    for each in orjson.loads((WRITTEN.parent / "tool_arguments.json").read_bytes())[split]:
        suite.cases.append(Case("tool order", each["ask"], "task", suite.teach(each["fact"])))
    return suite


def _task(text: str, needs: frozenset[int], maybe: frozenset[int] = frozenset()) -> Case:
    kinds = "task advice check" if has_question_mark(text) else "task"
    if len(needs) > 1:
        return Case("two facts", text, f"{kinds} several", needs, maybe, private=None)
    return Case("task", text, kinds if needs else ANY_REQUEST, needs, maybe)


def zsre(data: Path, first: int, last: int) -> Suite:
    """Teaches four records in five. The fifth is asked untaught."""
    suite = Suite()
    for index, record in enumerate(orjson.loads((data / "facts/zsre_1000.json").read_bytes())[first:last]):
        if index % 5 == 4:
            suite.cases.append(Case("zsRE untaught", record["src"], "world"))
        else:
            needs = suite.teach(record["src"], record["alt"])
            suite.cases.append(Case("zsRE rephrased", record["rephrase"], "world", needs, verdict="answers"))
    return suite


def ikat(data: Path, split: str) -> Iterator[Suite]:
    for topic in orjson.loads((data / f"memory/ikat_2023_{split}.json").read_bytes()):
        suite, history = Suite(), ()
        ids = {int(key): min(suite.teach(fact)) for key, fact in topic["ptkb"].items()}
        for turn in topic["turns"]:
            if needs := frozenset(ids[int(key)] for key in turn["ptkb_provenance"]):
                suite.cases.append(Case("iKAT", turn["utterance"], "advice", needs, history=history))
            history += (turn["utterance"], turn["response"])
        yield suite


def lines_of(path: Path) -> list[dict]:
    return [orjson.loads(line) for line in path.read_bytes().splitlines()]


def disguised(case: Case, suite: Suite, filler: list[str], chance: random.Random) -> Case:
    """The same case as people send it: carelessly typed, after other turns, or at the end of a long text."""
    draw, text = chance.random(), case.text
    if draw < 0.14:
        return replace(case, text=re.sub(r"[?.']", "", text.lower()) if draw < 0.09 else text.lower())
    if draw < 0.17 and (found := re.search(r"\b[a-z]{6,}", text)):
        at = found.start() + 2
        return replace(case, text=text[:at] + text[at + 1] + text[at] + text[at + 2 :])
    if draw < 0.22:
        opening = chance.choice(
            ["Quick question: ", "hey, ", "Sorry, I forgot. ", "Hi! ", "ok so ", "Thanks. "]
        )
        return replace(case, text=opening + text, focus=text)
    if draw < 0.26:
        return replace(
            case, text=" ".join([*chance.sample(filler, chance.choice([1, 4, 9])), text]), focus=text
        )
    if draw < 0.5 and not case.history:
        before = []
        for each in chance.sample(suite.cases, min(2, len(suite.cases))):
            reply = chance.choice(filler)
            before.append((each.text, suite.cues[min(each.needs) - 1].answer if each.needs else reply))
        return replace(case, history=sum(before[: chance.randint(1, 2)], ()))
    return case
