"""What the launcher adds to a request so that inference can recall: the version, and what it lacks."""

import asyncio
from contextlib import suppress

from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.training.examples import expand
from afterturn.schemas.errors import AfterturnError
from afterturn.schemas.lessons import Lesson
from afterturn.schemas.messages.serving import Explain, Explained, Generate
from afterturn.schemas.messages.storage import ListLessons
from afterturn.schemas.recall import Found, Recollection, note_of

# Each is encoded for the first reply that follows it, so a long file's older lessons wait to be learned.
_PENDING = 32
# A reply does not wait for a checkpoint actor that is busy or restarting.
_LOOKUP_SECONDS = 2.0


async def as_of_now(request: Generate, ledger: Ledger) -> Generate:
    pending, replaced = list[Lesson](), set[int]()
    if request.recall and not request.raw and ledger.info(request.adapter).lessons.get("pending"):
        with suppress(AfterturnError, TimeoutError):
            async with asyncio.timeout(_LOOKUP_SECONDS):
                pending, replaced = await _pending(request.adapter, ledger)
    # Read last, so that a lesson that was learned meanwhile is in the version if it is not in the list.
    info = ledger.info(request.adapter)
    return request.model_copy(
        update={
            "version": info.version,
            "notes": next(each for each in (request.notes, info.notes, True) if each is not None),
            "pending": [expand(lesson).cue for lesson in pending if lesson.id not in replaced],
            "replaced": sorted(replaced),
            "unseen": info.lessons.get("pending", 0) > len(pending),
        }
    )


async def explain(request: Generate, link: Link, ledger: Ledger) -> Recollection:
    question = Explain(request=await as_of_now(request, ledger))
    answer = await link.ask([await link.replica()], question, Explained)
    sources = {each["lesson"]: each["from"] for each in answer.recalled}
    scores = {each.id: each.score for each in (*answer.recall.lessons, *answer.recall.passed_over)}
    ids = list(sources | scores)
    stored = await ledger.lessons(ListLessons(adapter=request.adapter, ids=ids)) if ids else []
    # A standing preference is used whatever the message, and has no score of its own.
    found = [
        Found(
            **dict(each), text=note_of(each), score=scores.get(each.id, 1.0), used_from=sources.get(each.id)
        )
        for each in sorted(stored, key=lambda each: ids.index(each.id))
    ]
    return Recollection(
        lessons=[each for each in found if each.used_from],
        passed_over=[each for each in found if not each.used_from],
        untold=answer.untold,
    )


async def _pending(adapter: str, ledger: Ledger) -> tuple[list[Lesson], set[int]]:
    """The newest pending lessons, and the lessons that they correct or answer anew."""
    query = ListLessons(
        adapter=adapter,
        statuses=["pending"],
        lesson_kinds=["fact", "preference"],
        newest_first=True,
        limit=_PENDING,
    )
    pending = await ledger.lessons(query)
    replaced = {old for lesson in pending for old in (lesson.corrects, *lesson.replaces) if old}
    topics = {lesson.topic for lesson in pending if lesson.topic}
    rivals = (ListLessons(adapter=adapter, topic=topic, statuses=["pending", "learned"]) for topic in topics)
    for lessons in await asyncio.gather(*map(ledger.lessons, rivals)):
        replaced |= {lesson.id for lesson in lessons[:-1]}
    return pending, replaced
