"""Lessons that are durable, and are being learned."""

import asyncio
import time
from collections.abc import Generator
from typing import Any

from afterturn.pipeline.client.transport import Transport
from afterturn.schemas.errors import AfterturnError, NotFound
from afterturn.schemas.lessons import Lesson

_POLL_SECONDS = 30.0
# An awaiting task borrows a thread, and gives it back this often, so that many can wait at once.
_AWAIT_SECONDS = 0.25


class LessonFailed(AfterturnError):
    """`lessons` are those that were not learned. Each has its `status`, and its `error` if it failed."""

    code = "lesson_failed"

    def __init__(self, lessons: list[Lesson]) -> None:
        super().__init__(lessons)
        self.lessons = lessons

    def __str__(self) -> str:
        first, more = self.lessons[0], len(self.lessons) - 1
        what = f"failed: {first.error}" if first.status == "failed" else f"was {first.status}"
        return f"lesson {first.id} {what}" + (f" (and {more} more)" if more else "")


class Teaching:
    """Call `result`, or await it."""

    def __init__(self, transport: Transport, route: str, lessons: list[Lesson]) -> None:
        # As they were when last seen.
        self.lessons = lessons
        self._transport = transport
        self._route = route
        self._settled: bool = all(lesson.status != "pending" for lesson in lessons)

    def done(self) -> bool:
        return self._settle(0)

    def result(self, timeout: float | None = None) -> list[Lesson]:
        """The lessons, once they are served. Raises `LessonFailed`, or `TimeoutError` while they go on."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while not self._settle(min(max(deadline - time.monotonic(), 0), _POLL_SECONDS)):
            if time.monotonic() >= deadline:
                raise TimeoutError(
                    f"the lessons were not learned within {timeout:g} s; they are still pending"
                )
        if failed := [lesson for lesson in self.lessons if lesson.status not in ("learned", "superseded")]:
            raise LessonFailed(failed)
        return self.lessons

    def __await__(self) -> Generator[Any, None, list[Lesson]]:
        while not (yield from asyncio.to_thread(self._settle, _AWAIT_SECONDS).__await__()):
            pass
        return self.result()

    def _settle(self, seconds: float) -> bool:
        if self._settled:
            return True
        body = {"lessons": [lesson.id for lesson in self.lessons], "seconds": seconds}
        try:
            answer = self._transport.call("POST", self._route, body)
        except NotFound:
            answer = {"settled": True, "lessons": []}
        found = {(each["id"], each["created"]): Lesson(**each) for each in answer["lessons"]}
        # One that is gone went with its adapter, and its id may be another's by now.
        self.lessons = [
            found.get((lesson.id, lesson.created)) or lesson.model_copy(update={"status": "forgotten"})
            for lesson in self.lessons
        ]
        self._settled = answer["settled"]
        return self._settled
