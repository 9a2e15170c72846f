"""Which blocks an adapter serves, and for which lessons. `Adapter.publish` makes the changes a version."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from afterturn.actors.checkpoint.rows import Rows, among
from afterturn.actors.checkpoint.timeline import Timeline
from afterturn.schemas.messages.storage import ListEntries
from afterturn.schemas.versions import Entry, Origin, Role

UNGATED = "(always OR role IN ('habit', 'origin'))"
_FILTERS = {name: f"{name} = :{name}" for name in ("role", "job", "stale", "always", "shape")} | {
    "holding": f"lineage {among('lineages')}",
    "shared": "(trained > 1) = :shared",
    "fewer_than": "trained < :fewer_than",
}


class Entries(Rows):
    def __init__(self, sql: sqlite3.Connection, adapter: int) -> None:
        super().__init__(sql, adapter)
        self.rows = Timeline(sql, adapter, "entries")
        self.members = Timeline(sql, adapter, "members")
        # The lessons whose blocks have changed since the last version.
        self.touched: set[int] = set()

    @property
    def next_version(self) -> int:
        return int(self.column("SELECT last_version + 1 FROM adapters WHERE id = :adapter")[0])

    @property
    def origin(self) -> Origin | None:
        return next((Origin(**dict(row)) for row in self.ungated("role = 'origin'")), None)

    def all(self, where: str = "TRUE") -> list[sqlite3.Row]:
        return self.rows.served("by_lineage", where)

    def ungated(self, where: str, **values: Any) -> list[sqlite3.Row]:
        return self.rows.served("ungated", f"{UNGATED} AND {where}", **values)

    def named(self, blocks: Iterable[str]) -> list[sqlite3.Row]:
        return self.rows.served("by_block", f"block {among('blocks')}", blocks=list(blocks))

    def holding(self, lessons: Iterable[int], role: Role | None = None) -> list[sqlite3.Row]:
        found = self.of(row["lineage"] for row in self.memberships(lessons) if row["routed"])
        return [row for row in found if role in (None, row["role"])]

    def memberships(self, lessons: Iterable[int]) -> list[sqlite3.Row]:
        return self.members.served("by_lesson", f"lesson {among('ids')}", ids=list(lessons))

    def members_of(self, entries: Iterable[sqlite3.Row]) -> list[sqlite3.Row]:
        lineages = [row["lineage"] for row in entries]
        return self.members.served("by_lineage", f"lineage {among('ids')}", ids=lineages)

    def find(self, query: ListEntries) -> list[Entry]:
        values = query.model_dump(exclude={"adapter"}) | {"limit": query.limit or -1}
        tests = ["role != 'origin'", *(test for name, test in _FILTERS.items() if values[name] is not None)]
        index, order = "by_lineage", "made, lineage"
        if query.holding is not None:
            values["lineages"] = [row["lineage"] for row in self.holding([query.holding])]
        elif query.stale:
            index, tests, order = "stale", [*tests, "stale"], "trained < 2, made"
        elif query.always or query.role == "habit":
            index, tests = "ungated", [*tests, UNGATED]
        rows = self.rows.served(index, f"{' AND '.join(tests)} ORDER BY {order} LIMIT :limit", **values)
        members = defaultdict(list)
        for member in [] if query.brief else self.members_of(rows):
            members[member["lineage"]].append((member["lesson"], member["routed"]))
        return [_entry(row, sorted(members[row["lineage"]])) for row in rows]

    def add(self, cues: Mapping[int, int | None], unrouted: Collection[int] = (), **entry: Any) -> int:
        """A new lineage, for the lessons that `cues` has."""
        lineage = self.column("SELECT coalesce(max(lineage), 0) + 1 FROM entries WHERE adapter = :adapter")[0]
        version, trained = self.next_version, len(cues) + len(unrouted)
        defaults = {"job": None, "stale": False, "always": False, "made": version}
        self.rows.begin(version, [defaults | entry], lineage=lineage, trained=trained)
        self._admit(lineage, cues, routed=True)
        self._admit(lineage, dict.fromkeys(unrouted), routed=False)
        return int(lineage)

    def extend(self, old: sqlite3.Row, cues: Mapping[int, int | None], **entry: Any) -> int:
        """The next block of a lineage, with these lessons added or given new cues."""
        version, lineage = self.next_version, int(old["lineage"])
        known = [row for row in self.memberships(cues) if row["lineage"] == lineage]
        self._admit(lineage, cues, routed=True)
        self.members.end(version, known)
        self.rows.revise(
            version, [old], **entry, made=version, trained=old["trained"] + len(cues) - len(known)
        )
        return lineage

    def remove(self, entries: Sequence[sqlite3.Row]) -> None:
        version, members = self.next_version, self.members_of(entries)
        self.touched.update(row["lesson"] for row in members)
        self.members.end(version, members)
        self.rows.end(version, entries)

    def make_stale(self, entries: Sequence[sqlite3.Row]) -> None:
        self.rows.revise(self.next_version, [row for row in entries if not row["stale"]], stale=True)

    def release(
        self, members: Sequence[sqlite3.Row], forgotten: bool = False, fresh: int | None = None
    ) -> bool:
        """Stops serving these members, and says whether that changed anything.

        Weights that a forgotten lesson shaped go stale. So does a habit that loses a lesson in any way, as no
        gate keeps it from that lesson's prompts, unless it is the lineage that is `fresh` from training.
        """
        routed = [row for row in members if row["routed"]]
        self.members.revise(self.next_version, routed, routed=False, cue=None)
        self.touched.update(row["lesson"] for row in routed)
        entries = self.of(row["lineage"] for row in (members if forgotten else routed))
        empty = [row for row in entries if not self._serves_any(row["lineage"])]
        gone = {row["lineage"] for row in empty}
        stale = [
            row
            for row in entries
            if row["lineage"] not in gone
            and not row["stale"]
            and (forgotten or (row["role"] == "habit" and row["lineage"] != fresh))
        ]
        self.remove(empty)
        self.make_stale(stale)
        return bool(routed or stale)

    def return_to(self, served: int, version: int) -> set[int]:
        """Serves what `version` did. Returns the lessons in it that may have been forgotten since."""
        number = self.next_version
        old, new = self.rows.difference(served, version)
        left, joined = self.members.difference(served, version)
        for timeline, ending, beginning in ((self.rows, old, new), (self.members, left, joined)):
            timeline.end(number, ending)
            timeline.begin(number, beginning)
        self.touched.update(row["lesson"] for row in (*left, *joined))
        lineages = [row["lineage"] for row in new]
        unrouted = self.members.served("by_lineage", f"lineage {among('ids')} AND routed = 0", ids=lineages)
        return {row["lesson"] for row in (*joined, *unrouted)}

    def _admit(self, lineage: int, cues: Mapping[int, int | None], routed: bool) -> None:
        rows = [{"lesson": lesson, "cue": cue} for lesson, cue in cues.items()]
        self.members.begin(self.next_version, rows, lineage=lineage, routed=routed)
        self.touched.update(cues)

    def of(self, lineages: Iterable[int]) -> list[sqlite3.Row]:
        return self.rows.served("by_lineage", f"lineage {among('ids')}", ids=set(lineages))

    def _serves_any(self, lineage: int) -> bool:
        return bool(
            self.members.served("by_lineage", "lineage = :lineage AND routed = 1 LIMIT 1", lineage=lineage)
        )


def _entry(row: sqlite3.Row, members: list[tuple[int, bool]]) -> Entry:
    lessons = {
        "lessons": [each for each, routed in members if routed],
        "trained": [each for each, _ in members],
    }
    return Entry.model_validate(dict(row) | lessons)
