"""The rows that the gate is built from: each lesson's cue, and the vectors of its keys."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import orjson

from afterturn.schemas.base import Array
from afterturn.schemas.lessons import Cue
from afterturn.schemas.messages.serving import StoredCard
from afterturn.schemas.versions import Card


def add(sql: sqlite3.Connection, cue: Cue, encoder: str, vectors: Array) -> int:
    row = (cue.model_dump_json(), encoder, *_packed(vectors))
    statement = "INSERT INTO cues (cue, encoder, width, vectors) VALUES (?, ?, ?, ?) RETURNING id"
    return int(sql.execute(statement, row).fetchall()[0][0])


def replace_vectors(sql: sqlite3.Connection, stored: StoredCard) -> None:
    card = stored.card
    rows = [
        (card.encoder, *_packed(vectors), each)
        for each, (_, vectors) in zip(stored.ids, card.each(), strict=True)
    ]
    sql.executemany("UPDATE cues SET encoder = ?, width = ?, vectors = ? WHERE id = ?", rows)


def cards(sql: sqlite3.Connection, ids: Iterable[int]) -> list[StoredCard]:
    """One for each encoder. Cues whose vectors do not fit their keys come with no encoder's name."""
    groups: dict[tuple[str, int], list[tuple[int, Cue, bytes]]] = defaultdict(list)
    query = "SELECT id, cue, encoder, width, vectors FROM cues WHERE id IN (SELECT value FROM json_each(?))"
    for number, text, encoder, width, data in sql.execute(query, (orjson.dumps(list(ids)).decode(),)):
        cue = Cue.model_validate_json(text)
        fits = width and len(data) == 2 * width * len(cue.keys)
        groups[(encoder, width) if fits else ("", 0)].append((number, cue, data if fits else b""))
    found = []
    for (encoder, width), rows in groups.items():
        numbers, cues, parts = zip(*rows, strict=True)
        vectors = np.frombuffer(b"".join(parts), "<f2").reshape(-1, width or 1)
        found.append(
            StoredCard(ids=list(numbers), card=Card(cues=list(cues), encoder=encoder, vectors=vectors))
        )
    return found


def _packed(vectors: Array) -> tuple[int, bytes]:
    return vectors.shape[-1], vectors.astype("<f2").tobytes()
