"""Saying which lessons a reply used: the chat's footer, and `/why`."""

from collections.abc import Sequence

from afterturn.pipeline.cli import output
from afterturn.pipeline.client import Reply
from afterturn.schemas.recall import Recalled, Recollection


def footer(reply: Reply) -> str:
    used = [f"lesson {each['lesson']}{' as a note' * (each['from'] == 'note')}" for each in reply.recalled]
    sources = used or ["adapter" if reply.applied else "not told" if reply.untold else "base model"]
    cut = ["cut short by the token limit"] * (reply.finish_reason == "length")
    return f"[{', '.join([f'version {reply.version}', *sources, *cut])}]"


def show_why(found: Recollection, recalled: Sequence[Recalled] | None = None) -> None:
    """`recalled` is what a reply did use. Lessons may have been learned or studied since."""
    near = {each.id: each for each in (*found.lessons, *found.passed_over)}
    sources: dict[int, str | None] = {each.id: each.used_from for each in found.lessons}
    if recalled is not None:
        sources = {each["lesson"]: each["from"] for each in recalled}
    rows = [
        [lesson, sources.get(lesson) or "not used"]
        + ([f"{near[lesson].score:.2f}", output.lesson_text(near[lesson])] if lesson in near else ["", ""])
        for lesson in dict.fromkeys([*sources, *near])
    ]
    if rows:
        output.console().print(output.table(["lesson", "from", "score", "text"], rows))
    if not sources:
        output.say(
            "No lesson answers that question about you." if found.untold else "No lesson is needed for that."
        )
