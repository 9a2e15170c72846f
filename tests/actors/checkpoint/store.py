"""Plays the coach and the optimizer for one adapter of a checkpoint service, with no socket and no model."""

import numpy as np

from afterturn.actors.checkpoint.service import CheckpointService
from afterturn.actors.optimizer.adamw import initial_state
from afterturn.schemas.lessons import Cue, Draft, Example, Turn
from afterturn.schemas.messages import storage
from afterturn.schemas.messages.serving import FetchGate
from afterturn.schemas.messages.training import Commit, CommitStudy, Snapshot
from afterturn.schemas.versions import Card
from tests.records import SPEC, briefing


class Store:
    def __init__(self, folder, adapter="a", **options):
        self.folder = folder
        self.adapter = adapter
        self.service = CheckpointService(briefing(folder, **options))

    def close(self):
        self.service.home.database.close()

    def reopen(self, **options):
        self.close()
        self.__init__(self.folder, **options)

    def ask(self, kind, /, **fields):
        return next(self.service.handle(kind(**{"adapter": self.adapter} | fields), None)).message

    def record(self, *texts, **fields):
        """Each text is `question=answer`, or else a statement."""
        drafts = [draft(text, **fields) for text in texts]
        return [lesson.id for lesson in self.ask(storage.RecordLessons, drafts=drafts).lessons]

    def commit(self, lesson, into=None, supersedes=(), base=None, cause="learn"):
        learned = [] if cause == "rebuild" else [lesson]
        taught = self.ask(storage.ListLessons, ids=learned).lessons
        cues = [
            Cue(lesson=each.id, questions=[each.question or each.statement], answer="") for each in taught
        ]
        self._commit(
            base=self.version if base is None else base,
            cause=cause,
            replaces=into and into.block,
            continues=bool(into and learned),
            lessons=[*(into.lessons if into else []), *learned],
            learned=learned,
            supersedes=dict.fromkeys(supersedes, lesson),
            card=Card(cues=cues, encoder="e", vectors=np.ones((len(cues), 2), np.float32)),
        )

    def teach(self, *texts, **options):
        for lesson in self.record(*texts):
            self.commit(lesson, **options)

    def study(self, lesson, origin=None, text="Write a poem"):
        examples = [Example(prompt=[Turn(role="user", content=text)], answer="A poem")]
        study = CommitStudy(
            attempt=0, revision=0, adapter="a", lesson=lesson, origin=origin, examples=examples
        )
        self.ask(Snapshot, commit=study, state=self._state(), steps_taken=5)

    def feed(self, text, job="job", supersedes=()):
        [lesson] = self.record(text, kind="example")
        held = self.ask(storage.ListEntries, role="habit", job=job, brief=True).entries
        self._commit(
            role="habit",
            job=job,
            replaces=held[0].block if held else None,
            continues=bool(held),
            lessons=[lesson],
            learned=[lesson],
            supersedes=dict.fromkeys(supersedes, lesson),
        )

    def rebuild(self, entry):
        own = {"role": entry.role, "job": entry.job, "replaces": entry.block, "lessons": entry.lessons}
        self._commit(cause="rebuild", continues=False, learned=[], supersedes={}, **own)

    def set_origin(self):
        return self.ask(storage.Import, state=self._state()).adapter.origin.block

    def rollback(self, version):
        return self.ask(storage.Rollback, version=version, base=self.version)

    def gate(self, since=0, version=None):
        return self.ask(FetchGate, version=version or self.version, since=since)

    def audit(self):
        while not self.ask(storage.Audit).done:
            pass

    def find(self, **query):
        return [lesson.id for lesson in self.ask(storage.ListLessons, **query).lessons]

    def of_role(self, role):
        return self.ask(storage.ListEntries, role=role).entries

    @property
    def info(self):
        return self.ask(storage.Configure, settings={}).adapter

    @property
    def version(self):
        return self.ask(storage.ListEntries, holding=0).version

    @property
    def entries(self):
        return self.of_role("exact")

    @property
    def versions(self):
        return [each.version for each in self.ask(storage.ListVersions).versions]

    @property
    def lessons(self):
        return self.ask(storage.ListLessons).lessons

    @property
    def statuses(self):
        return " ".join(lesson.status for lesson in self.lessons)

    def holds(self, text):
        return any(text.encode() in path.read_bytes() for path in self.folder.rglob("*") if path.is_file())

    def _commit(self, **fields):
        usual = {
            "attempt": 0,
            "revision": 0,
            "adapter": "a",
            "base": self.version,
            "cause": "learn",
            "always": False,
        }
        self.ask(Snapshot, commit=Commit(**usual | fields), state=self._state(), steps_taken=3)

    def _state(self):
        return initial_state(SPEC, self.version)


def draft(text, **fields):
    question, is_pair, answer = text.partition("=")
    if is_pair:
        return Draft(form="question", question=question, answer=answer, topic=question, **fields)
    return Draft(form="statement", statement=text, **fields)
