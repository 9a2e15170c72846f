"""A conversation's history, and the slash commands of `afterturn chat`."""

import re
import time
from collections.abc import Callable
from typing import Any

from afterturn.pipeline.cli import output, purging
from afterturn.pipeline.cli.lessons import rewrite, show_lessons, show_versions
from afterturn.pipeline.cli.why import footer, show_why
from afterturn.pipeline.client import Adapter, InvalidInput, Lesson, Reply

HELP = """\
Just talk: what you state is learned in the background.
/teach QUESTION => ANSWER   teach an answer (or /teach STATEMENT, or /teach alone to be asked)
/good, /bad [WHY]           rate the last reply
/better TEXT                show what the last reply should have been
/lessons [WORDS]            list what was taught, or search it
/edit ID TEXT               change a statement or an answer (or /edit ID QUESTION => ANSWER)
/forget ID [--purge]        forget a lesson
/why [TEXT]                 show the lessons behind the last reply (or for TEXT), and the nearest others
/undo                       take back the last teaching, rollback or reset
/versions, /rollback N      list the versions, or go back to one
/reset                      go back to the base model
/new                        start a new conversation
/quit                       leave (or Ctrl-D)"""
COMMANDS = sorted({"/help", *re.findall(r"/[a-z]+", HELP)})

_WITHHELD = {
    "secret": "Not stored: that looks like a password, key or card number. /teach stores one on purpose.",
    "private": "Not remembered, as you asked.",
}
_PAIRS = [
    re.compile(pattern, re.DOTALL | re.IGNORECASE)
    for pattern in (r"Q:\s*(.*?)\s+A:\s*(.*)", r"(.*?)\s*(?:=>|->|→|\||::)\s*(.*)", r"(.*?\?)\s+(?:= )?(.+)")
]


class Conversation:
    def __init__(self, adapter: Adapter, system: str | None, options: dict[str, Any]) -> None:
        self.adapter = adapter
        # The lessons that this conversation caused and that are still being learned, by id.
        self.learning: dict[int, Lesson] = {}
        self._opening = [{"role": "system", "content": system}] if system else []
        self._history: list[dict[str, str]] = []
        self._options = options
        self._last: Reply | None = None

    def say(self, text: str, show: bool = True) -> Reply:
        said = {"role": "user", "content": text}
        while True:
            try:
                stream = self.adapter.stream([*self._opening, *self._history, said], **self._options)
                break
            except InvalidInput as error:
                if not self._history or "context length" not in str(error):
                    raise
                del self._history[: max(2, len(self._history) // 4 * 2)]
        with stream:
            try:
                for piece in stream if show else ():
                    print(output.safe(piece), end="", flush=True)
            finally:
                print(end="\n" * show, flush=True)
            reply = stream.result()
        self._history += [said, {"role": "assistant", "content": reply.text}]
        self._last = reply
        self._expect(reply.lessons)
        if reply.withheld:
            output.note(_WITHHELD[reply.withheld], "yellow")
        for lesson in reply.forgotten:
            output.note(f"Forgot lesson {lesson.id}; /undo brings it back: {output.lesson_text(lesson)}")
        if reply.forgotten:  # the model would still read it in the history
            self._history.clear()
        if reply.learning_error:
            output.note(f"Nothing was learned from that: {reply.learning_error}", "yellow")
        if show:
            output.note(footer(reply))
        return reply

    def command(self, line: str, prompt: Callable[[str], str]) -> None:
        name, _, rest = line.partition(" ")
        match name, rest.split():
            case "/teach", _:
                self._teach(rest.strip(), prompt)
            case "/good", []:
                self._judge(rating=1)
            case "/bad", words:
                self._judge(rating=-1, **{"comment": rest.strip()} if words else {})
            case "/better", words:
                self._judge(better=rest.strip() if words else prompt("better reply: "))
            case "/lessons", words:
                show_lessons(
                    self.adapter, search=" ".join(word for word in words if word != "--search") or None
                )
            case "/edit", [number, _, *_] if number.isdecimal() and len(number) < 18:
                question, arrow, text = rest.split(None, 1)[1].rpartition("=>")
                self._expect(rewrite(self.adapter, int(number), text, question if arrow else None).lessons)
                self._start_anew(f"Edited lesson {number}.")
            case "/why", _:
                self._why(rest.strip())
            case "/versions", []:
                show_versions(self.adapter)
            case "/forget", [number, *flags] if number.isdecimal() and flags in ([], ["--purge"]):
                if flags:
                    for note in purging.consequences(purging.erase(self.adapter, int(number)), "/forget"):
                        output.say(note)
                else:
                    self.adapter.forget(int(number))
                self._start_anew(f"Forgot lesson {number}.")
            case "/undo", []:
                changed = self.adapter.undo()
                for lesson in changed[:10]:
                    output.say(f"{lesson.status}: {output.lesson_text(lesson)}")
                self._start_anew(f"Undone: {output.count(len(changed), 'lesson')} changed.")
            case "/rollback", [number] if number.isdecimal() and len(number) < 18:
                self._start_anew(f"Version {self.adapter.rollback(int(number))} restores version {number}.")
            case "/reset", []:
                self.adapter.reset()
                self._start_anew("Back to the base model; /undo takes that back.")
            case "/new", []:
                self._start_anew("")
            case "/help", _:
                output.say(HELP)
            case _:
                raise InvalidInput(f"{line[:60]} is not a command; /help lists them")

    def settled(self) -> list[Lesson]:
        """Those of its lessons that have been learned, or have failed, since the last call."""
        ids = list(self.learning)
        if not ids or set(ids) <= {lesson.id for lesson in self.adapter.lessons("pending")}:
            return []
        lessons = self.adapter.lessons()
        # Rewriting may have made more lessons of one sentence.
        batches = {lesson.batch for lesson in self.learning.values()}
        self.learning |= {each.id: each for each in lessons if each.batch in batches and each.id > max(ids)}
        done = [lesson for lesson in lessons if lesson.id in self.learning and lesson.status != "pending"]
        return [lesson for lesson in done if self.learning.pop(lesson.id, None)]

    def finish_learning(self) -> list[Lesson]:
        done = self.settled()
        while self.learning:
            time.sleep(0.1)
            done += self.settled()
        return done

    def _why(self, text: str) -> None:
        before, options = [*self._opening, *self._history], {"notes": self._options.get("notes")}
        if text:
            show_why(self.adapter.recall([*before, {"role": "user", "content": text}], **options))
        elif self._history and self._last:
            show_why(self.adapter.recall(before[:-1], **options), self._last.recalled)
        else:
            raise InvalidInput("there is no reply to explain yet; /why TEXT shows what TEXT would use")

    def _teach(self, text: str, prompt: Callable[[str], str]) -> None:
        pair = next(filter(None, (pattern.fullmatch(text) for pattern in _PAIRS)), None)
        if pair:
            teaching = self.adapter.teach(question=pair[1], answer=pair[2])
        elif not text or text.endswith("?"):
            teaching = self.adapter.teach(question=text or prompt("question: "), answer=prompt("answer: "))
        else:
            teaching = self.adapter.teach(text)
        self._expect(teaching.lessons)
        for lesson in teaching.lessons:
            if lesson.status != "pending":
                output.note(f"already known: {output.lesson_text(lesson)}")

    def _judge(self, **judgement: Any) -> None:
        if self._last is None:
            raise InvalidInput("there is no reply to rate yet")
        self._expect(self._last.feedback(**judgement).lessons)
        if "better" in judgement and self._history:  # or the model would go on copying its own reply
            self._history[-1]["content"] = judgement["better"]

    def _expect(self, lessons: list[Lesson]) -> None:
        self.learning |= {lesson.id: lesson for lesson in lessons if lesson.status == "pending"}

    def _start_anew(self, message: str) -> None:
        """The model would still read what was taken back in the history."""
        self._history.clear()
        output.say(f"{message} This is a new conversation.".strip())


def outcome(lesson: Lesson) -> str:
    text = output.lesson_text(lesson)
    if lesson.status == "learned":
        return f"✓ learned lesson {lesson.id} (version {lesson.version}): {text}"
    if lesson.status == "dropped":
        return f"nothing new in: {text}"
    return f"✗ lesson {lesson.id} {lesson.status}: {text}" + (f" ({lesson.error})" if lesson.error else "")
