"""One agent's memory."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import EllipsisType
from typing import Any, Unpack
from urllib.parse import quote

from afterturn.pipeline.client.exporting import PathLike, absolute, export_body, follow
from afterturn.pipeline.client.feedback import Judgement, send_feedback
from afterturn.pipeline.client.replies import Reply, ReplyStream, reply_from
from afterturn.pipeline.client.runs import Callback, Classification, RunResult
from afterturn.pipeline.client.subscription import Subscription
from afterturn.pipeline.client.teaching import Teaching
from afterturn.pipeline.client.trainer import Trainer
from afterturn.pipeline.client.transport import Transport
from afterturn.schemas.api import adapter_name
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.export import Exported, Imported, Progress
from afterturn.schemas.habits import Habit
from afterturn.schemas.lessons import Draft, Lesson
from afterturn.schemas.recall import Recollection
from afterturn.schemas.versions import Purged, Version

Messages = Sequence[Mapping[str, Any]]

_CHAT = "/v1/chat/completions"
_CHAT_OPTIONS = {
    *("learn", "gate", "notes", "max_tokens", "temperature", "top_p", "seed", "stop"),
    *("presence_penalty", "frequency_penalty", "logit_bias", "response_format"),
    *("top_k", "min_p", "chat_template_kwargs"),
}
_POLL_SECONDS = 30.0


class Adapter:
    """Get one from `Pipeline.adapter`. It is safe from threads, and can be passed to a Ray actor."""

    def __init__(self, transport: Transport, name: str) -> None:
        self.name = adapter_name(name, allow_base=True)
        self._transport = transport
        self._route = f"/v1/adapters/{quote(name)}"

    def __repr__(self) -> str:
        return f"Adapter({self.name!r})"

    def chat(self, messages: str | Messages, **options: Any) -> Reply:
        """Keeps no history. The options are those of the chat route, such as `learn` and `max_tokens`."""
        body = self._transport.call("POST", _CHAT, self._chat_body(messages, options))
        choice = body["choices"][0]
        text, reasoning = choice["message"]["content"], choice["message"].get("reasoning_content", "")
        return reply_from(self._transport, body, text, choice["finish_reason"], body["usage"], reasoning)

    def stream(self, messages: str | Messages, **options: Any) -> ReplyStream:
        body = self._chat_body(messages, options) | {
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        return ReplyStream(self._transport.open("POST", _CHAT, body), self._transport)

    def preview(self, messages: str | Messages) -> list[Draft]:
        """The lessons that this turn would teach. It records nothing."""
        body = self._transport.call("POST", f"{self._route}/preview", self._chat_body(messages, {}))
        return [Draft(**each) for each in body["lessons"]]

    def recall(self, messages: str | Messages, **options: Any) -> Recollection:
        """The lessons that `chat` would use, given the same arguments. It generates and learns nothing."""
        return Recollection(
            **self._transport.call("POST", f"{self._route}/recall", self._chat_body(messages, options))
        )

    def teach(
        self,
        statement: str | None = None,
        *,
        question: str | None = None,
        answer: str | None = None,
        messages: Messages | None = None,
    ) -> Teaching:
        """Teach a statement, a question and its answer, or a dialogue. It is durable when this returns."""
        return self.teach_many(
            [{"statement": statement, "question": question, "answer": answer, "messages": messages}]
        )

    def teach_many(self, lessons: Iterable[Mapping[str, Any]]) -> Teaching:
        """Each has the keys of `teach`. All are recorded or none, and `undo` takes them back together."""
        body = self._transport.call(
            "POST", f"{self._route}/lessons", {"lessons": [dict(each) for each in lessons]}
        )
        return Teaching(self._transport, f"{self._route}/wait", _lessons(body))

    def feedback(self, messages: Messages, **judgement: Unpack[Judgement]) -> Teaching:
        """As `Reply.feedback`, for a conversation that ends with the reply, however old that is."""
        return send_feedback(self._transport, {"adapter": self.name, "messages": messages, **judgement})

    def habits(self) -> list[Habit]:
        """For each job that has had feedback, the running share of its replies that were right."""
        return [Habit(**each) for each in self._transport.call("GET", f"{self._route}/habits")["habits"]]

    def wait(self, timeout: float | None = None) -> None:
        """Returns once all that was taught, said or forgotten so far is served."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            seconds = min(max(deadline - time.monotonic(), 0), _POLL_SECONDS)
            if self._transport.call("POST", f"{self._route}/wait", {"seconds": seconds})["settled"]:
                return
            if time.monotonic() >= deadline:
                raise TimeoutError(f"adapter {self.name} is still learning after {timeout:g} s")

    def study(self, *, wait: bool = True) -> int:
        """Studies now whatever is not yet studied. Returns how many lessons are still to come."""
        return int(self._transport.call("POST", f"{self._route}/study", {"wait": wait})["unstudied"])

    def lessons(
        self,
        status: str | None = None,
        *,
        search: str | None = None,
        limit: int | None = None,
        after: int | None = None,
        newest_first: bool = False,
    ) -> list[Lesson]:
        """Those that hold every word of `search`. For the next page, `after` is the last one's id."""
        query = {"q": search, "limit": limit, "after": after, "order": "newest" if newest_first else None}
        return _lessons(self._transport.call("GET", f"{self._route}/lessons", status=status, **query))

    def edit(
        self,
        lesson: int,
        statement: str | None = None,
        *,
        question: str | None = None,
        answer: str | None = None,
        messages: Messages | None = None,
    ) -> Teaching:
        """Teaches new text, as `teach` does, which supersedes that lesson."""
        text = {"statement": statement, "question": question, "answer": answer, "messages": messages}
        body = self._transport.call("PATCH", self._lesson_route(lesson), text)
        return Teaching(self._transport, f"{self._route}/wait", _lessons(body))

    def forget(self, lesson: int, *, purge: bool = False) -> Lesson:
        """`purge` also erases its text, and the versions that held it."""
        return _lessons(self._transport.call("DELETE", self._lesson_route(lesson), purge=purge))[0]

    def purge(self, lesson: int, *, sentence: bool = False) -> Purged:
        """`forget` with `purge`, which says what else went and what is left.

        With `sentence`, the other lessons that quote the same sentence are purged too.
        """
        purged = Purged(**self._transport.call("DELETE", self._lesson_route(lesson), purge=True))
        if not sentence:
            return purged
        others = [
            version for each in purged.still_held_by for version in self.purge(each.id).deleted_versions
        ]
        return Purged(deleted_versions=sorted([*purged.deleted_versions, *others]), still_held_by=[])

    def versions(self) -> list[Version]:
        return [
            Version(**each) for each in self._transport.call("GET", f"{self._route}/versions")["versions"]
        ]

    def rollback(self, version: int) -> int:
        """Serves that version's weights again, as a new version, whose number is returned."""
        return int(self._transport.call("POST", f"{self._route}/rollback", {"version": version})["version"])

    def undo(self) -> list[Lesson]:
        """Takes back the last teaching, rollback or reset. Returns the lessons whose status changed."""
        return _lessons(self._transport.call("POST", f"{self._route}/undo"))

    def reset(self, *, purge: bool = False) -> int:
        """Back to the base model, as a new version. Only with `purge` is it for good."""
        return int(self._transport.call("POST", f"{self._route}/reset", {"purge": purge})["version"])

    def info(self) -> dict[str, Any]:
        """Its `version`, its `learn_from_turns` setting, and its `lessons` counted by status."""
        return dict(self._transport.call("GET", self._route))

    def configure(
        self, *, learn_from_turns: bool | EllipsisType | None = ..., notes: bool | EllipsisType | None = ...
    ) -> None:
        """Those that are given are stored with the adapter. None follows the config."""
        settings = {"learn_from_turns": learn_from_turns, "notes": notes}
        self._transport.call(
            "PATCH", self._route, {name: each for name, each in settings.items() if each is not ...}
        )

    def copy(self, name: str) -> "Adapter":
        self._transport.call("POST", f"{self._route}/copy", {"to": name})
        return Adapter(self._transport, name)

    def delete(self) -> None:
        """Erases its lessons and versions for good."""
        self._transport.call("DELETE", self._route)

    def export(
        self,
        folder: PathLike,
        format: str,
        *,
        on_progress: Callable[[Progress], None] | None = None,
        **options: Any,
    ) -> Exported:
        """Writes it for another runtime, into a new or empty folder. docs/export.md has the options."""
        body = export_body(folder, format, options).model_dump()
        return follow(self._transport.open("POST", f"{self._route}/export", body), on_progress)

    def import_from(self, path: PathLike, *, alpha: float | None = None, any_base: bool = False) -> Imported:
        """Makes another tool's adapter the origin. Lessons are learned again on it: `wait` for them."""
        body = {"path": str(absolute(path)), "alpha": alpha, "any_base": any_base}
        return Imported(**self._transport.call("POST", f"{self._route}/import", body))

    def trainer(self) -> Trainer:
        """For driving training yourself. What it saves becomes the adapter's always-on origin."""
        number = self._transport.call("POST", f"{self._route}/trainers")["id"]
        return Trainer(self._transport, f"/v1/trainers/{number}")

    def train(
        self,
        config: str | os.PathLike[str] | Mapping[str, Any],
        *,
        output: str | os.PathLike[str] | None = None,
        callbacks: Sequence[Callback] = (),
        resume: bool = False,
        dry_run: bool = False,
    ) -> RunResult:
        """Fine-tunes on data sets, as `afterturn train` does. The result becomes the always-on origin."""
        from afterturn.pipeline.client.run_job import Job
        from afterturn.pipeline.training.runs.config import Written

        return Job(Written.read(config), output).run(self._transport, self.name, callbacks, resume, dry_run)

    def classify(self, text: str, *, task: str | None = None, context: Sequence[str] = ()) -> Classification:
        """By a head that `train` stored with the served version. `task` chooses among several."""
        body = {
            "text": text,
            "task": task,
            "context": [context] if isinstance(context, str) else list(context),
        }
        return Classification(**self._transport.call("POST", f"{self._route}/classify", body)["results"][0])

    def events(self) -> Subscription:
        return Subscription(self._transport.open("GET", "/v1/events", adapter=self.name))

    def _lesson_route(self, lesson: int) -> str:
        return f"{self._route}/lessons/{quote(str(lesson), safe='')}"

    def _chat_body(self, messages: str | Messages, options: dict[str, Any]) -> dict[str, Any]:
        if unknown := set(options) - _CHAT_OPTIONS:
            raise InvalidInput(
                f"there is no option {min(unknown)}; there are {', '.join(sorted(_CHAT_OPTIONS))}"
            )
        turns = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        return {"model": self.name, "messages": turns, **options}


def _lessons(body: dict[str, Any]) -> list[Lesson]:
    return [Lesson(**each) for each in body["lessons"]]
