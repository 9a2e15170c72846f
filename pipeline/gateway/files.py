"""Files that come and go over HTTP: one to be read as lessons, and an adapter's lessons as one."""

import asyncio
import re
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from afterturn.pipeline import readers
from afterturn.pipeline.export.formats import lessons_file
from afterturn.pipeline.gateway.http import core_of, json_response, read_bytes
from afterturn.schemas.api import Body, adapter_name
from afterturn.schemas.errors import InvalidInput, StorageError
from afterturn.schemas.messages.storage import ListLessons
from afterturn.schemas.toml import validated

router = APIRouter(prefix="/v1")

_COLUMNS = {"question", "answer", "statement"}


class ReadQuery(Body):
    """The options of `afterturn teach`."""

    name: str = "the file"
    question: str | None = None
    answer: str | None = None
    statement: str | None = None
    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header: bool = True


@router.post("/read")
async def read_file(request: Request) -> Response:
    """The body is the file. Nothing is taught, and nothing is kept."""
    briefing, query = core_of(request).briefing, validated(ReadQuery, request.query_params, "the query")
    data, most = await read_bytes(request), briefing.config.limits.lesson_characters
    return json_response(await asyncio.to_thread(_reading, data, query, briefing.runtime_folder, most))


@router.get("/adapters/{name}/lessons.jsonl")
async def download_lessons(request: Request, name: str) -> Response:
    query = ListLessons(adapter=adapter_name(name), statuses=["pending", "learned"])
    data = await asyncio.to_thread(lessons_file.encode, await core_of(request).ledger.lessons(query))
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}-{lessons_file.FILE}"
    return Response(data, media_type="application/jsonl", headers={"content-disposition": disposition})


def _reading(data: bytes, query: ReadQuery, folder: str, max_characters: int) -> dict[str, Any]:
    # The readers take a hint from the extension. No other part of the name reaches the disk.
    suffix = PurePosixPath(query.name).suffix
    suffix = suffix if re.fullmatch(r"\.[A-Za-z0-9]{1,12}", suffix) else ""
    try:
        with tempfile.TemporaryDirectory(dir=folder) as private:
            (path := Path(private, f"upload{suffix}")).write_bytes(data)
            found = readers.read(
                path,
                columns=readers.Columns(**query.model_dump(include=_COLUMNS)),
                max_characters=max_characters,
                feedback=True,
                **query.model_dump(exclude={"name", *_COLUMNS}),
            )
    except InvalidInput as error:
        raise type(error)(str(error).replace(str(path), query.name[:200])) from None
    except OSError as error:
        raise StorageError(f"the file cannot be held while it is read: {error.strerror}") from None
    rows = [{"where": row.where, "lesson": row.lesson} for row in found.rows]
    return {"format": found.format, "rows": rows, "problems": found.problems, "notes": found.notes}
