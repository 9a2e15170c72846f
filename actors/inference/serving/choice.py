"""Where each recalled lesson comes from: its exact block, its studied block, or a note."""

from dataclasses import dataclass, field, replace

from afterturn.actors.inference.listening.spelling import Spellings
from afterturn.actors.inference.model.work import Work
from afterturn.actors.inference.recall import Encoder, Gate
from afterturn.actors.inference.recall.library import Served
from afterturn.actors.inference.serving.phrases import phrase
from afterturn.schemas.habits import job_of
from afterturn.schemas.lessons import LetterCase, Turn
from afterturn.schemas.messages.listening import Spelling
from afterturn.schemas.messages.serving import Generate
from afterturn.schemas.recall import Match, Recall, Recalled, asked, note_of

_MOST_PREFERENCES, _MOST_PREFERENCE_BLOCKS = 32, 2
# Scores. A studied block presses its fact on the reply, where a note only offers it, so it needs a surer one.
_LIKELY, _POSSIBLE = 0.5, 0.3
# Characters. The primer and the studied blocks have seen only short requests.
_SHORT = 400
# Under a system prompt, a question must be this near to some lesson to be refused.
_KNOWN_SUBJECT = 0.5


@dataclass
class Choice:
    recall: Recall
    # By lesson, best first.
    blocks: dict[int, str] = field(default_factory=dict)
    notes: dict[int, str] = field(default_factory=dict)
    # The blocks are exact ones, and each gives its sentence in turn.
    exact: bool = False
    # The block of the request's job.
    habit: str | None = None
    # The standing preferences among `blocks` and `notes`, which are used whether or not they are recalled.
    preferences: list[int] = field(default_factory=list)
    # The preferences for a letter case, newest first. It is put on the reply's text, which counts as a note.
    cases: dict[int, LetterCase] = field(default_factory=dict)
    # Words that the reply starts with. If `closed`, they are all of it.
    opening: str = ""
    closed: bool = False
    # The primer is to help with the notes.
    primed: bool = False
    # What statements' exact blocks must say, since a strange prompt can derail one.
    sentences: list[str] = field(default_factory=list)
    # If there is one, the reply is on trial, and gives way to it when its blocks do not say their facts.
    # A refusal is given instead when the model makes up a name or a figure.
    fallback: "Choice | None" = None

    @property
    def case(self) -> LetterCase | None:
        return next(iter(self.cases.values()), None)

    @property
    def untold(self) -> bool:
        return self.closed and self.recall.untold

    @property
    def recalled(self) -> list[Recalled]:
        return [
            {"lesson": each, "from": "weights" if each in self.blocks else "note"}
            for each in dict.fromkeys([*(match.id for match in self.recall.lessons), *self.preferences])
            if each in self.blocks or each in self.notes or each in self.cases
        ]


def choose(served: Served, request: Generate, encoder: Encoder, spellings: Spellings) -> Work[Choice]:
    if request.raw or not request.recall:
        return Choice(Recall())
    gate, messages = (yield from _with_pending(served, request, encoder)), _as_asked(request)
    recall = yield from gate.recall(messages, request.speaker)
    if request.unseen:
        recall = recall.model_copy(update={"untold": False, "doubtful": False})
    if request.gate == "always":
        recall = _forced(recall, served.gate, asked(messages))
    if lessons := _recited(recall, served, request):
        return _exact(recall, lessons, served, request)
    choice = Choice(recall, habit=served.habits.get(job_of(request.messages)))
    # A habit or a tuned model has been taught how to reply to such messages.
    untuned = not (choice.habit or served.always or served.origin)
    if request.notes is not False and _is_plain(request) and untuned:
        _add_opening(choice, gate, messages)
    free = _is_plain(request) and len(asked(messages)) < _SHORT and not (choice.opening or recall.profile)
    choice.primed = free and untuned and any(match.score > _POSSIBLE for match in recall.lessons)
    studied = _from_weights(recall, request.notes is False, free and not choice.habit) & served.studied.keys()
    on_trial = dict[int, str]()
    for lesson in (match.id for match in recall.lessons):
        cue = gate.cue(lesson)
        note = note_of(cue) if cue.speaker in (None, request.speaker) else f"{cue.speaker}: {note_of(cue)}"
        if lesson in studied:
            choice.blocks[lesson] = served.studied[lesson]
            on_trial |= {} if request.notes is False else {lesson: note}
        elif served.always and served.block_of.get(lesson) == served.always:
            choice.blocks[lesson] = served.always
        elif request.notes is not False:
            choice.notes[lesson] = note
    choice.primed &= bool(choice.blocks or choice.notes)
    if not choice.closed:
        _add_preferences(choice, served, request, spellings)
    if on_trial and not choice.fallback:
        blocks = {lesson: block for lesson, block in choice.blocks.items() if lesson not in on_trial}
        choice.fallback = replace(choice, blocks=blocks, notes=on_trial | choice.notes)
    return choice


def _recited(recall: Recall, served: Served, request: Generate) -> list[int]:
    """The lessons whose exact blocks answer, if any do."""
    found, from_weights = [match.id for match in recall.lessons], request.notes is False
    if recall.direct:
        # Of several answers, or of one that a pending lesson may bear on, notes can give all.
        found = found[:1] if len(found) == 1 or from_weights else []
    elif recall.check and from_weights:
        # A small model says yes to anything. The fact itself is the truest answer that its weights can give.
        found = found[:1]
    elif not recall.several:
        return []
    blocks = {served.block_of.get(each) for each in found} - {None}
    # It would say "your" of another person's affairs.
    if len(blocks) < len(found) or any(
        served.gate.cue(each).speaker not in (None, request.speaker) for each in found
    ):
        return []
    return found if _is_plain(request) else []


def _exact(recall: Recall, lessons: list[int], served: Served, request: Generate) -> Choice:
    choice = Choice(recall, {each: served.block_of[each] for each in lessons}, exact=True)
    cues = list(map(served.gate.cue, lessons))
    if request.notes is not False and request.gate != "always" and all(cue.statement for cue in cues):
        choice.sentences = [cue.answer for cue in cues]
        notes = {cue.lesson: note_of(cue) for cue in cues}
        choice.fallback = Choice(recall, notes=notes, opening="\n".join(choice.sentences), closed=True)
    return choice


def _from_weights(recall: Recall, weights_alone: bool, free: bool) -> set[int]:
    """The lessons whose studied blocks may be used. Study proves a block alone, on a plain, free reply."""
    likely = {match.id for match in recall.lessons if match.score > _LIKELY}
    if weights_alone:
        return likely or {match.id for match in recall.lessons[:2]}
    return likely if free and len(recall.lessons) == 1 else set()


def _add_opening(choice: Choice, gate: Gate, messages: list[Turn]) -> None:
    """What a small model does not work out from notes: that a claim is false, or that it was never told."""
    recall, text = choice.recall, asked(messages)
    if recall.verdict:
        choice.opening = phrase(recall.verdict, text)
    elif recall.profile:
        facts = (f"- {gate.cue(match.id).answer}" for match in recall.lessons)
        choice.opening, choice.closed = "\n".join([phrase("known", text), *facts]), True
    # An app's system prompt may have given the model a job to do with such questions.
    elif (recall.untold or recall.doubtful) and (
        messages[0].role != "system" or gate.nearest(text, 1)[0][1] > _KNOWN_SUBJECT
    ):
        refusal = choice
        if recall.doubtful:
            refusal = choice.fallback = Choice(Recall(untold=True))
        refusal.opening, refusal.closed = phrase("untold", text), True


def _as_asked(request: Generate) -> list[Turn]:
    """The messages, with the last one's timestamp and name taken off."""
    messages = list[Turn](request.messages)
    if request.asked is not None:
        last = max(index for index, turn in enumerate(messages) if turn.role == "user")
        messages[last] = Turn(role="user", content=request.asked)
    return messages


def _add_preferences(choice: Choice, served: Served, request: Generate, spellings: Spellings) -> None:
    cues = {cue.lesson: cue for cue in (*served.preferences, *request.pending) if cue.preference}
    choice.preferences = sorted(cues.keys() - set(request.replaced), reverse=True)[:_MOST_PREFERENCES]
    # Their blocks are studied apart and on plain replies, so only a few are added up, and only there.
    studied = [each for each in choice.preferences if each in served.studied and _is_plain(request)]
    if request.notes is False:
        choice.blocks |= {lesson: served.studied[lesson] for lesson in studied}
        return
    room = _MOST_PREFERENCE_BLOCKS
    for lesson in choice.preferences:
        note = note_of(cues[lesson])
        rule = spellings.of(note) if _is_plain(request) else Spelling()
        if rule.case:
            choice.cases[lesson] = rule.case
        if rule.case and not rule.and_more:
            continue
        # The block of a rule of spelling has learned that alone.
        if lesson in studied and room and not rule.and_more:
            choice.blocks[lesson], room = served.studied[lesson], room - 1
        else:
            choice.notes[lesson] = note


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
    best = [] if recall.profile else recall.lessons[:1]
    best = best or [Match(id=lesson, score=0.0) for lesson, _ in gate.nearest(text, 1)]
    return Recall(lessons=best, direct=bool(best))


def _is_plain(request: Generate) -> bool:
    """An exact block recites its sentence whatever is wanted, even in JSON, a call or a thought."""
    return request.messages[-1].role == "user" and not (
        request.json_schema or request.tools or request.thinks
    )
