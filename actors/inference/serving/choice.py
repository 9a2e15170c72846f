"""Where each recalled lesson comes from: its exact block, its studied block, or a note."""

from dataclasses import dataclass, field

from afterturn.actors.inference.model.work import Work
from afterturn.actors.inference.recall import Encoder, Gate
from afterturn.actors.inference.recall.library import Served
from afterturn.schemas.habits import job_of
from afterturn.schemas.messages.serving import Generate
from afterturn.schemas.recall import Match, Recall, Recalled, asked, note_of

_MOST_PREFERENCES, _MOST_PREFERENCE_BLOCKS = 32, 2


@dataclass
class Choice:
    recall: Recall
    # By lesson, best first.
    blocks: dict[int, str] = field(default_factory=dict)
    notes: dict[int, str] = field(default_factory=dict)
    exact: bool = False
    # The block of the request's job.
    habit: str | None = None
    # The standing preferences among `blocks` and `notes`, which are used whether or not they are recalled.
    preferences: list[int] = field(default_factory=list)

    @property
    def recalled(self) -> list[Recalled]:
        return [
            {"lesson": each, "from": "weights" if each in self.blocks else "note"}
            for each in dict.fromkeys([*(match.id for match in self.recall.lessons), *self.preferences])
            if each in self.blocks or each in self.notes
        ]


def choose(served: Served, request: Generate, encoder: Encoder) -> Work[Choice]:
    if request.raw or not request.recall:
        return Choice(Recall())
    gate = yield from _with_pending(served, request, encoder)
    recall = yield from gate.recall(request.messages)
    if request.gate == "always":
        recall = _forced(recall, served.gate, asked(request.messages))
    choice = Choice(recall)
    if recall.direct and _is_plain(request) and (best := recall.lessons[0].id) in served.block_of:
        return Choice(recall, {best: served.block_of[best]}, exact=True)
    for lesson in (each.id for each in recall.lessons if not gate.cue(each.id).preference):
        if lesson in served.studied:
            choice.blocks[lesson] = served.studied[lesson]
        elif served.always and served.block_of.get(lesson) == served.always:
            choice.blocks[lesson] = served.always
        elif request.notes is not False:
            choice.notes[lesson] = note_of(gate.cue(lesson))
    choice.habit = served.habits.get(job_of(request.messages))
    _add_preferences(choice, served, request)
    return choice


def _add_preferences(choice: Choice, served: Served, request: Generate) -> None:
    cues = {cue.lesson: cue for cue in (*served.preferences, *request.pending) if cue.preference}
    choice.preferences = sorted(cues.keys() - set(request.replaced), reverse=True)[:_MOST_PREFERENCES]
    # Their blocks are studied apart and on plain replies, so only a few are added up, and only there.
    studied = [each for each in choice.preferences if each in served.studied and _is_plain(request)]
    for lesson in choice.preferences:
        if lesson in studied[: None if request.notes is False else _MOST_PREFERENCE_BLOCKS]:
            choice.blocks[lesson] = served.studied[lesson]
        elif request.notes is not False:
            choice.notes[lesson] = note_of(cues[lesson])


def _with_pending(served: Served, request: Generate, encoder: Encoder) -> Work[Gate]:
    if not request.pending and not request.replaced:
        return served.gate
    gate = served.gate.copy()
    for lesson in request.replaced:
        gate.remove(lesson)
    for cue in request.pending:
        if cue.lesson not in served.block_of:
            gate.add(cue, encoder.encode(cue.keys))
            yield None
    return gate


def _forced(recall: Recall, gate: Gate, text: str) -> Recall:
    best = recall.lessons[:1] or [Match(id=lesson, score=0.0) for lesson, _ in gate.nearest(text, 1)]
    return Recall(lessons=best, direct=bool(best))


def _is_plain(request: Generate) -> bool:
    """An exact block recites its sentence whatever is wanted, even in JSON, a call or a thought."""
    return request.messages[-1].role == "user" and not (
        request.json_schema or request.tools or request.thinks
    )
