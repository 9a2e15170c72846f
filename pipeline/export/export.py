"""One export, in order: take the served version, make one LoRA of it, write it, measure it, publish it."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from afterturn.pipeline.export import consolidation, destination, limits, merged
from afterturn.pipeline.export.formats import card, gguf_adapter, lessons_file, mlx_adapter, peft_adapter
from afterturn.pipeline.export.formats.model import Model
from afterturn.pipeline.export.formats.pairs import joined, pairs_of
from afterturn.pipeline.export.habits import Manners, has_answer
from afterturn.pipeline.export.measures import Measures
from afterturn.pipeline.link.services import Services
from afterturn.pipeline.training.attempt import Attempt
from afterturn.pipeline.training.coach.planner import frozen_adapter
from afterturn.schemas.errors import Conflict, InvalidInput
from afterturn.schemas.export import ExportBody, Exported, Progress
from afterturn.schemas.lessons import Lesson
from afterturn.schemas.messages.storage import Entries, ListEntries, ListLessons, ListStudied, Studied
from afterturn.schemas.messages.weights import Merge, Probe, Probed, ReadBlock, Weights

_WRITERS = {"mlx": mlx_adapter.write, "peft": peft_adapter.write, "gguf": gguf_adapter.write}


class Export:
    def __init__(
        self,
        services: Services,
        model: Model,
        adapter: str,
        body: ExportBody,
        report: Callable[[Progress], None],
    ) -> None:
        self._services = services
        self._model = model
        self._adapter = adapter
        self._body = body
        self._report = report

    async def run(self) -> Exported:
        with destination.staged(Path(self._body.path), Path(self._services.briefing.home)) as folder:
            exported = await (
                self._lessons(folder) if self._body.format == "lessons" else self._weights(folder)
            )
            return exported.model_copy(update={"files": sorted(path.name for path in folder.iterdir())})

    async def _lessons(self, folder: Path) -> Exported:
        lessons = await self._find(statuses=["learned", "pending", "failed"])
        if not lessons:
            raise InvalidInput(f"adapter {self._adapter} has no lessons to export")
        await asyncio.to_thread(lessons_file.write, folder, lessons)
        return self._about(self._services.ledger.info(self._adapter).version, lessons)

    async def _weights(self, folder: Path) -> Exported:
        body, served = self._body, await self._settled()
        lessons = await self._find(ids=sorted({each for entry in served.entries for each in entry.lessons}))
        gated = any(not entry.always for entry in served.entries)
        consolidated = (gated or body.shapes_consolidation) if body.consolidate is None else body.consolidate
        if consolidated and not lessons:
            raise InvalidInput(f"adapter {self._adapter} has no lessons to consolidate")
        manners = await Manners.of(self._services.link, self._adapter, lessons)
        answered = [each for each in lessons if has_answer(each)]
        parts = await self._parts(served, answered if consolidated else None, manners)
        measures = await asyncio.to_thread(Measures.of, answered)
        probed, survived = await self._write(folder, parts, measures)
        base, lost = await self._probe(Probe(exam=measures.base_exam)), measures.lost(probed)
        exported = self._about(
            served.version,
            lessons,
            consolidated=consolidated,
            rank=parts[-1].spec.rank if parts[-1].spec.sites else None,
            lost=lost,
            recall=1 - len(lost) / len(answered) if answered else None,
            drift=measures.drift(base, probed),
            survived=survived,
        )
        limits.check_kept(exported, body, gated)
        now = await self._find(ids=[lesson.id for lesson in lessons])
        if len(now) < len(lessons) or any(lesson.status == "forgotten" for lesson in now):
            raise Conflict("a lesson was forgotten during the export, so nothing was written: export again")
        notes = limits.notes(exported, body, self._model)
        if manners.unstudied:
            notes.append(f"Preferences that are only notes, and so are not in it: {manners.unstudied}.")
        exported = exported.model_copy(update={"notes": notes})
        card.write(folder, exported, self._model)
        return exported

    async def _settled(self) -> Entries:
        """A stale block can still hold a forgotten lesson, so its rebuild is waited for."""
        while True:
            if self._adapter in self._services.ledger.due():
                self._report(Progress(stage="Waiting for learning to end"))
            await self._services.ledger.settle(self._adapter, None, None)
            served = await self._services.link.store(ListEntries(adapter=self._adapter, role=None), Entries)
            entries = [entry for entry in served.entries if entry.role in ("exact", "habit")]
            served = served.model_copy(update={"entries": entries})
            if not served.entries and not served.origin:
                raise InvalidInput(
                    f"adapter {self._adapter} has learned nothing, so there is nothing to export"
                )
            if not any(entry.stale for entry in served.entries):
                return served
            await self._services.ledger.refresh()

    async def _parts(
        self, served: Entries, to_consolidate: Sequence[Lesson] | None, manners: Manners
    ) -> list[Weights]:
        """The whole weights of a full fine-tuning, if there is one, and then one LoRA with all the rest."""
        services, body, model = self._services, self._body, self._model
        as_they_are = served.entries if to_consolidate is None else []
        blocks = [each.block for each in (served.origin, *as_they_are) if each]
        parts = [
            await services.link.store(ReadBlock(adapter=self._adapter, block=each), Weights)
            for each in blocks
        ]
        count = 0 if to_consolidate is None else len(to_consolidate) + len(manners.rows)
        if to_consolidate is not None and not count:
            raise InvalidInput(
                f"adapter {self._adapter} has had only bad ratings, which cannot be consolidated"
            )
        spec = consolidation.spec_for(count, body, model, services.spec) if count else None
        limits.check_fits([part.spec for part in parts] + ([spec] if spec else []), body, model)
        if spec:
            facts = [each.id for each in to_consolidate or [] if each.kind == "fact" and each.studied]
            studied = await services.link.store(ListStudied(adapter=self._adapter, lessons=facts), Studied)
            uses = [row for rows in studied.examples.values() for row in rows]
            steps = body.steps or consolidation.default_steps(count, len(uses))
            pool = manners.anchors or consolidation.anchor_pool()
            self._report(Progress(stage="Consolidating", total=steps))
            async with Attempt(
                services.link, services.metrics, frozen_adapter(self._adapter, served), spec
            ) as attempt:
                work = await asyncio.to_thread(
                    consolidation.Consolidation, attempt, to_consolidate or [], pool, manners.rows, uses
                )
                await work.run(
                    steps, lambda done: self._report(Progress(stage="Consolidating", done=done, total=steps))
                )
                parts.append(await attempt.weights())
        pairs = [pair for part in parts for pair in pairs_of(part)]
        return [part for part in parts if part.spec.method == "full"] + ([joined(pairs)] if pairs else [])

    async def _write(
        self, folder: Path, parts: list[Weights], measures: Measures
    ) -> tuple[Probed, float | None]:
        body, model = self._body, self._model
        if body.format != "merged":
            self._report(Progress(stage="Measuring"))
            probed = await self._probe(Probe(exam=measures.exam, weights=parts[0]))
            _WRITERS[body.format](folder, parts[0], model)
            return probed, None
        self._report(Progress(stage="Merging and measuring"))
        request = Merge(
            source=str(model.folder),
            target=str(folder),
            parts=parts,
            stored_as=merged.stored_names(parts, model),
            dtype=body.dtype,
            exam=measures.exam,
            config=self._services.briefing.config,
        )
        done = await merged.merge(request)
        return done.probed, done.survived

    async def _probe(self, probe: Probe) -> Probed:
        return await self._services.link.ask([await self._services.link.replica()], probe, Probed)

    async def _find(self, **filters: Any) -> list[Lesson]:
        return await self._services.ledger.lessons(ListLessons(adapter=self._adapter, **filters))

    def _about(self, version: int, lessons: Sequence[Lesson], **figures: Any) -> Exported:
        return Exported(
            path=self._body.path,
            format=self._body.format,
            adapter=self._adapter,
            version=version,
            base_model=self._model.name,
            revision=self._model.revision,
            lessons=len(lessons),
            **figures,
        )
