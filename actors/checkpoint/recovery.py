"""Finding damaged blocks, and carrying on without them."""

import logging

from afterturn.actors.checkpoint.adapter import Adapter

log = logging.getLogger(__name__)

_AUDIT_BYTES, _AUDIT_BLOCKS = 2**20, 64


def audit(adapter: Adapter, after: tuple[int, int]) -> tuple[int, int]:
    """Checks the next few served blocks, oldest row first. Returns the place to go on from."""
    rows = adapter.entries.rows.served(
        "born",
        "born >= :born AND (born, lineage) > (:born, :lineage) ORDER BY born, lineage LIMIT :limit",
        born=after[0],
        lineage=after[1],
        limit=_AUDIT_BLOCKS,
    )
    count = adapter.blocks.check([row["block"] for row in rows], _AUDIT_BYTES)
    return (rows[count - 1]["born"], rows[count - 1]["lineage"]) if count else after


def recover(adapter: Adapter) -> str | None:
    """Drops the blocks that were found damaged, and returns their lessons to `pending`. Says what it did."""
    entries, lessons, served = adapter.entries, adapter.lessons, adapter.served
    broken = entries.named(adapter.blocks.damaged)
    if served is None or not (broken or served.damaged):
        return None
    lost_origin = any(row["role"] == "origin" for row in broken)
    other_model = adapter.history.model(served.version).fingerprint != adapter.model.fingerprint
    with adapter.change():
        entries.remove(entries.all() if lost_origin or other_model else broken)
        # A lesson's studied block is of no use without the cue that its exact one has.
        bare = [each for each in entries.touched if not entries.holding([each], "exact")]
        entries.remove(entries.holding(bare, "study"))
        if served.damaged:  # its manifest was lost in format 1, so these are an older version's blocks
            entries.release(entries.memberships(lessons.where("status NOT IN ('learned', 'pending')")))
            entries.release(entries.memberships(lessons.where("status = 'forgotten'")), forgotten=True)
        adapter.history.mark_damaged(served.version)
        adapter.publish("recovery", served.steps, restored=served.version)
        lost = lessons.where("status = 'learned' AND NOT served")
        lessons.mark(lost, "pending")
    notice = (
        f"version {served.version} of adapter {adapter.name} is damaged. Version {adapter.version} has "
        f"what was sound; lessons to be learned again: {len(lost)}"
    ) + ". Its origin is lost: import or train it again" * lost_origin
    log.warning("%s", notice)
    return notice
