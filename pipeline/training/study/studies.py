"""The coach's chore of study: which lesson is next, and what becomes of its block."""

import logging
import time
from functools import partial

from afterturn.pipeline.link.services import Services
from afterturn.pipeline.training.attempt import Attempt
from afterturn.pipeline.training.coach.transaction import NotLearned
from afterturn.pipeline.training.habits.learner import habit_spec
from afterturn.pipeline.training.habits.preferences import PreferenceStudy
from afterturn.pipeline.training.loop import Diverged
from afterturn.pipeline.training.study.fact import FactStudy
from afterturn.pipeline.training.study.material import Material, material_for
from afterturn.pipeline.training.writing import write
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Lesson
from afterturn.schemas.lora import LoraSpec, top_sites
from afterturn.schemas.messages.serving import Description, Passage, Write
from afterturn.schemas.messages.storage import Changed, GiveUpStudy, ListLessons
from afterturn.schemas.messages.training import FrozenAdapter
from afterturn.schemas.recall import note_of

log = logging.getLogger(__name__)


class Studies:
    def __init__(self, services: Services, model: Description) -> None:
        self._model = model
        self._services = services
        self._config = services.briefing.config.study
        self._link = services.link
        self._ledger = services.ledger
        # The adapters whose user has asked for study now.
        self._asked: set[str] = set()
        # That of the study under way, which a new lesson can cut short at any time.
        self._material: dict[tuple[str, int, float], Material] = {}
        self._last_turn: dict[str, float] = {}

    def due(self) -> list[str]:
        waiting = {name for name, info in self._ledger.adapters.items() if info.unstudied}
        self._asked &= waiting | set(self._ledger.due())
        if not waiting:
            self._material.clear()
        names = waiting if self._config.when_idle else waiting & self._asked
        return sorted(names, key=lambda name: (name not in self._asked, self._last_turn.get(name, 0)))

    async def ask(self, name: str) -> None:
        """Lessons whose study failed get another try."""
        if name in self._ledger.adapters:
            await self._link.store(GiveUpStudy(adapter=name, lesson=None), Changed)
            self._asked.add(name)
            self._ledger.wake()

    async def finished(self, name: str) -> None:
        while name in self._ledger.due() or self._ledger.info(name).unstudied:
            if name in self._ledger.stalled:
                raise self._ledger.stalled[name]
            await self._ledger.next_change(1.0)

    async def run(self, name: str) -> None:
        query = ListLessons(adapter=name, unstudied=True, newest_first=True, limit=1)
        for lesson in await self._ledger.lessons(query):
            began = time.monotonic()
            try:
                await self._study(lesson)
                self._services.metrics.record("study_seconds", time.monotonic() - began)
            except (NotLearned, Diverged, InvalidInput) as error:
                log.info("%s: lesson %d keeps its note: %s", name, lesson.id, error)
                await self._link.store(GiveUpStudy(adapter=name, lesson=lesson.id), Changed)
            self._material.clear()
            self._last_turn[name] = time.monotonic()
            return
        await self._ledger.refresh()

    async def _study(self, lesson: Lesson) -> None:
        name, fact = lesson.adapter, note_of(lesson)
        origin, idle = self._ledger.info(name).origin, name not in self._asked
        under = FrozenAdapter(adapter=name, origin=origin.block if origin else None)
        if lesson.kind == "preference":
            await self._study_preference(lesson, under, idle)
            return
        base = partial(self._write, under, idle)
        if (key := (name, lesson.id, lesson.created)) not in self._material:
            self._material = {key: await material_for(fact, base, self._model.has_primer and not origin)}
        material = self._material[key]
        spec = self._spec(material)
        async with Attempt(self._link, self._services.metrics, under, spec, seed=lesson.id) as attempt:
            examples = await FactStudy(fact, material, base, self._config, idle).run(attempt)
            await attempt.commit_study(lesson.id, examples)

    async def _study_preference(self, lesson: Lesson, under: FrozenAdapter, idle: bool) -> None:
        config = self._services.briefing.config.habits
        spec = habit_spec(self._model, config)
        async with Attempt(self._link, self._services.metrics, under, spec, seed=lesson.id) as attempt:
            examples = await PreferenceStudy(attempt, note_of(lesson), config, idle).run()
            await attempt.commit_study(lesson.id, examples)

    async def _write(self, under: FrozenAdapter, idle: bool, request: Write) -> list[Passage]:
        blocks = [under.origin] if under.origin else []
        own = {"adapter": under.adapter, "blocks": blocks, "idle": idle}
        return await write(self._link, request.model_copy(update=own))

    def _spec(self, material: Material) -> LoraSpec:
        """The configured projections, in more layers."""
        targets = {site.name.rpartition(".")[2] for site in self._model.spec.sites}
        return LoraSpec(
            sites=top_sites(self._model.sites, self._config.layers, targets),
            rank=self._config.rank,
            scale=2.0,
            reach="reply",
            details=list(material.topics),
            primed=material.primed,
        )
