"""What an inference actor needs, to get from the version that it holds to another."""

import sqlite3
from collections.abc import Iterable

from afterturn.actors.checkpoint import cues
from afterturn.actors.checkpoint.adapter import Adapter
from afterturn.actors.checkpoint.entries import UNGATED
from afterturn.actors.checkpoint.rows import among
from afterturn.actors.checkpoint.timeline import AT
from afterturn.schemas.messages.serving import FetchGate, GateContents


def gate_contents(adapter: Adapter, fetch: FetchGate) -> GateContents:
    entries, version = adapter.entries, fetch.version
    if version:
        adapter.history.get(version)
    known = adapter.history.has(fetch.since) and not adapter.history.restored_after(fetch.since)
    since = fetch.since if known else 0
    left, joined = entries.members.difference(since, version)
    moved = [row["lineage"] for row in entries.rows.difference(since, version)[1] if row["role"] != "habit"]
    members = entries.members.select(
        "by_lineage", f"lineage {among('ids')} AND {AT}", ids=moved, version=version
    )
    lessons = {row["lesson"] for row in (*left, *joined, *members)}
    members = entries.members.select(
        "by_lesson", f"lesson {among('ids')} AND routed AND {AT}", ids=lessons, version=version
    )
    blocks = _by_lineage(adapter, version, (row["lineage"] for row in members))
    served: dict[str, dict[int, str]] = {"exact": {}, "study": {}, "habit": {}}
    for member in members:
        entry = blocks[member["lineage"]]
        served[entry["role"]][member["lesson"]] = entry["block"]
    # The served version's rows are found without a look at every block that a habit has had.
    ungated = [
        *entries.rows.served("ungated", f"{UNGATED} AND born <= :version", version=version),
        *entries.rows.select(
            "ungated", f"{UNGATED} AND died > :version AND born <= :version", version=version
        ),
    ]
    new_cues = {row["cue"] for row in joined} - {row["cue"] for row in left} - {None}
    return GateContents(
        adapter=fetch.adapter,
        version=version,
        since=since,
        changed=sorted(lessons) if since else [],
        exact=served["exact"],
        studied=served["study"],
        cards=cues.cards(adapter.sql, new_cues),
        habits={row["job"]: row["block"] for row in ungated if row["role"] == "habit"},
        always=next((row["block"] for row in ungated if row["always"]), None),
        origin=next((row["block"] for row in ungated if row["role"] == "origin"), None),
    )


def _by_lineage(adapter: Adapter, version: int, lineages: Iterable[int]) -> dict[int, sqlite3.Row]:
    test = f"lineage {among('ids')} AND {AT}"
    rows = adapter.entries.rows.select("by_lineage", test, ids=set(lineages), version=version)
    return {row["lineage"]: row for row in rows}
