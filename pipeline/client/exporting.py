"""The client's side of export and import."""

import contextlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from afterturn.pipeline.client.transport import Stream
from afterturn.schemas.errors import InvalidInput, Unavailable, explain
from afterturn.schemas.export import ExportBody, Exported, Progress

PathLike = str | os.PathLike[str]


def absolute(path: PathLike) -> Path:
    """The pipeline may run in another process, with another working folder."""
    if not os.fspath(path):
        raise InvalidInput("the path is empty")
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's own raises for an unknown user)


def export_body(folder: PathLike, format: str, options: Mapping[str, Any]) -> ExportBody:
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return ExportBody.model_validate(given | {"path": str(absolute(folder)), "format": format})
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None


def follow(events: Stream, on_progress: Callable[[Progress], None] | None) -> Exported:
    with contextlib.closing(events):
        for event in events:
            if "exported" in event:
                return Exported(**event["exported"])
            if on_progress:
                on_progress(Progress(**event["progress"]))
    raise Unavailable("the pipeline ended the export without a result; its log says why")
