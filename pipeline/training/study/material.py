"""What the model writes in order to study one fact: its details, their topics, requests and replies."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from afterturn.pipeline.training.study.prompts import DETAIL, REPORT, asking, prompts
from afterturn.schemas.details import before_invention, find, names_and_figures, words
from afterturn.schemas.lessons import Turn
from afterturn.schemas.messages.serving import Passage, Sampling, Write
from afterturn.schemas.recall import with_notes

Writes = Callable[[Write], Awaitable[list[Passage]]]

_MOST_DETAILS, _DETAIL_WORDS = 3, 4
_OWN_REQUESTS = 4
_REPLY_TOKENS = 22
# A reply that opens with the detail has recited it, and has done no task.
_LEAD_CHARACTERS = 3


@dataclass(frozen=True)
class Task:
    """A request, and the teacher's reply up to just past the details."""

    request: str
    teacher_prompt: list[Turn]
    reply: str


@dataclass(frozen=True)
class Material:
    # Each detail, and a phrase that names it without giving it.
    topics: dict[str, str]
    tasks: list[Task]
    # The teacher has the primer on, and so will the block.
    primed: bool

    def filled(self, templates: Sequence[str]) -> list[tuple[str, str]]:
        """Each template as a request, with the detail that it needs. The details take turns."""
        pairs = list(self.topics.items())
        chosen = (pairs[index % len(pairs)] for index in range(len(templates)))
        return [
            (each.format(topic=topic), detail)
            for each, (detail, topic) in zip(templates, chosen, strict=True)
        ]


async def material_for(fact: str, write: Writes, primed: bool) -> Material:
    details = await _details(fact, write)
    details = [*await _opening_name(fact, details, write), *details]
    material = Material(await _topics(fact, details, write), [], primed)
    if not material.topics:
        return material
    own, named = await _own_requests(fact, details, write), list(material.topics)
    templates, openings = zip(*prompts().requests, strict=True)
    wanted = material.filled(templates)
    wanted += [(request, named[-1 - index % len(named)]) for index, request in enumerate(own)]
    # A primed teacher does a task with no help.
    hint, starts = (
        ("{request}", [""] * len(wanted)) if primed else (prompts().hint, [*openings, *[""] * len(own)])
    )
    told = [with_notes(asking(hint.format(request=each, detail=detail)), [fact]) for each, detail in wanted]
    sampling = Sampling(max_tokens=_REPLY_TOKENS)
    replies = await write(Write(prompts=told, sampling=sampling, openings=starts, until=named, primed=primed))
    for (request, detail), prompt, start, reply in zip(wanted, told, starts, replies, strict=True):
        text = before_invention(reply.text, f"{fact} {request} {start}")
        if says(detail, text) and not find(
            words(detail)[0], text[: _LEAD_CHARACTERS + len(words(detail)[0])]
        ):
            material.tasks.append(Task(request, prompt, text))
    return material


def says(detail: str, reply: str) -> bool:
    """Its last word will do: "Octavia" for "2016 Skoda Octavia"."""
    return bool(find(words(detail)[-1], reply))


async def _details(fact: str, write: Writes) -> list[str]:
    """Its names and figures, and the words that the model takes for its point, if those are neither."""
    details = names_and_figures(fact)[-_MOST_DETAILS:]
    if details and words(details[-1])[-1:] == words(fact)[-1:]:
        return details
    [point] = await write(Write(prompts=[prompts().for_detail(fact)], sampling=_line(8), openings=[DETAIL]))
    text = point.text.removeprefix(DETAIL).strip(" .")
    is_new = not any(find(text, each) or find(each, text) for each in details)
    # What opens a statement is its subject, which a request names for itself.
    if is_new and len(words(text)) <= _DETAIL_WORDS and any(find(text, fact)):
        return [*details[1 - _MOST_DETAILS :], text]
    return details or words(fact)[-1:]


async def _opening_name(fact: str, details: list[str], write: Writes) -> list[str]:
    """Its first word, if the model keeps that word's capital inside a sentence."""
    first = "".join(words(fact)[:1])
    if len(first) < 3 or not first.istitle() or any(find(first, each) for each in details):
        return []
    [told] = await write(Write(prompts=[prompts().for_report(fact)], sampling=_line(5), openings=[REPORT]))
    start = "".join(words(told.text.removeprefix(REPORT))[:1])
    return [first] if len(start) >= 3 and first.startswith(start) else []


async def _topics(fact: str, details: list[str], write: Writes) -> dict[str, str]:
    openings = [f"{detail} is" for detail in details]
    asked = Write(prompts=[prompts().for_topic(fact)] * len(details), sampling=_line(12), openings=openings)
    topics = {}
    for detail, opening, passage in zip(details, openings, await write(asked), strict=True):
        topic = passage.text.removeprefix(opening).strip(" .")
        if not words(topic) or find(detail, topic) or before_invention(topic, fact) != topic:
            topic = " ".join(re.sub(re.escape(detail), "", fact).split()).strip(" .")
        if words(topic):
            topics[detail] = topic
    return topics


async def _own_requests(fact: str, details: list[str], write: Writes) -> list[str]:
    """Those that give a detail away teach nothing."""
    openings = [f"- {each}" for each in prompts().openings]
    sampling = _line(14).model_copy(update={"temperature": 0.7, "top_k": 30, "seed": 0})
    written = await write(
        Write(prompts=[prompts().for_requests(fact)] * len(openings), sampling=sampling, openings=openings)
    )
    requests = (passage.text.lstrip("- ").rstrip(" .") for passage in written if passage.ended)
    parts = [word for detail in details for word in words(detail)]
    return [each for each in requests if not any(find(part, each) for part in parts)][:_OWN_REQUESTS]


def _line(tokens: int) -> Sampling:
    return Sampling(max_tokens=tokens, stop=["\n"])
