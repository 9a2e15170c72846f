"""Takes one `Merge` on standard input and answers on standard output, then ends.

It is a process of its own so that the second model's memory is given back, and replies do not wait.
"""

import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from afterturn.actors.inference.model import cpu
from afterturn.actors.inference.model.imports import without_pytorch
from afterturn.actors.runtime.service import failure
from afterturn.schemas import wire
from afterturn.schemas.errors import StorageError
from afterturn.schemas.messages.weights import Merge, Merged


def merge(request: Merge) -> Merged:
    cpu.prepare(request.config.runtime.threads or None)  # before MLX is imported
    cpu.tune()
    without_pytorch()
    from afterturn.actors.inference.export.merging import Merger
    from afterturn.actors.inference.export.probing import probe
    from afterturn.actors.inference.model.base_model import BaseModel
    from afterturn.actors.inference.model.prefixes import finish

    merger = Merger(request)
    try:
        survived = merger.write()
    except (OSError, RuntimeError) as error:  # MLX reports a full disk as the latter
        raise StorageError(f"the merged model cannot be written: {error}") from error
    del merger
    written = BaseModel.load(Path(request.target), request.config)
    return Merged(survived=survived, probed=finish(probe(written, [], request.exam)))


def framed(message: wire.Message) -> Iterator[bytes | memoryview]:
    """Each frame after its length, and then a length of -1."""
    for frame in wire.encode(message):
        yield len(frame).to_bytes(8, signed=True)
        yield memoryview(frame)
    yield (-1).to_bytes(8, signed=True)


def receive(stream: IO[bytes]) -> wire.Message:
    frames = []
    while (length := stream.read(8)) and (size := int.from_bytes(length, signed=True)) >= 0:
        frames.append(stream.read(size))
    return wire.decode(frames)[0]


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # libraries print
    request = receive(sys.stdin.buffer)
    assert isinstance(request, Merge)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        answer: wire.Message = merge(request)
    except Exception as error:  # the parent is told, whatever it is
        answer = failure(error)
    with answers:
        answers.writelines(framed(answer))


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    main()
