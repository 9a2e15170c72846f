"""The `best` and `last` checkpoints of an adapter's newest training run. They are not served.

One index names both, and is replaced after their files are written, so a crash leaves the old pair.
"""

import shutil
from pathlib import Path

from pydantic import ValidationError

from afterturn.actors.checkpoint import blocks, files
from afterturn.schemas.base import Record
from afterturn.schemas.errors import Damaged, NotFound
from afterturn.schemas.messages.runs import CheckpointState
from afterturn.schemas.messages.training import CheckpointName
from afterturn.schemas.versions import BlockState


class _Index(Record):
    # The fingerprint of the base model that they fit.
    model: str
    blocks: dict[CheckpointName, str] = {}
    notes: dict[CheckpointName, str] = {}


class RunCheckpoints:
    def __init__(self, folder: Path, model: str) -> None:
        self._folder = folder
        self._model = model

    def save(self, message: CheckpointState) -> None:
        save = message.save
        data = blocks.encode(message.state)
        block, old = files.checksum(data), _Index(model=self._model) if save.first else self._index()
        files.write(self._folder / f"{block}.safetensors", data)
        index = _Index(
            model=self._model,
            blocks=old.blocks | dict.fromkeys(save.names, block),
            notes=old.notes | dict.fromkeys(save.names, save.notes),
        )
        files.write(self._folder / "index.json", index.model_dump_json().encode())
        for path in self._folder.iterdir():
            if path.stem not in ("index", *index.blocks.values()):
                path.unlink()

    def notes(self) -> dict[CheckpointName, str]:
        return self._index().notes

    def state(self, name: CheckpointName) -> BlockState:
        block = self._index().blocks.get(name)
        if block is None:
            raise NotFound(f"the adapter has no {name} checkpoint")
        return blocks.decode(files.read(self._folder / f"{block}.safetensors", block))

    def erase(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _index(self) -> _Index:
        path = self._folder / "index.json"
        try:
            index = _Index.model_validate_json(path.read_bytes()) if path.exists() else None
        except ValidationError:
            raise Damaged(f"{path} is damaged, so the run cannot be resumed") from None
        return index if index and index.model == self._model else _Index(model=self._model)
