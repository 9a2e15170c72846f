"""Has a child process write a merged model, load it again and examine it."""

import asyncio
import contextlib
import io
import os
import sys
from collections.abc import Sequence

from afterturn.actors.inference.export import merge_process
from afterturn.pipeline.export.formats.model import Model, plain_name
from afterturn.schemas.errors import AfterturnError, InvalidInput, error_from_code
from afterturn.schemas.messages.control import Failure
from afterturn.schemas.messages.weights import Merge, Merged, Weights


def stored_names(parts: Sequence[Weights], model: Model) -> dict[str, str]:
    names = [f"{site.name}.weight" for part in parts for site in part.spec.sites]
    names += [tensor.name for part in parts for tensor in part.spec.extras]
    if absent := [name for name in names if plain_name(name) not in model.stored]:
        raise InvalidInput(
            f"the merged format cannot hold {absent[0]}: this {model.architecture} checkpoint stores it in "
            "another form"
        )
    return {name: model.stored[plain_name(name)][0] for name in names}


def check_layout(model: Model) -> None:
    """Of MLX's own layouts, merging can undo only Qwen3.5's."""
    if (tensor := model.mlx_only_tensor) and model.architecture != "qwen3_5":
        raise InvalidInput(
            f"{model.name} has {tensor} in MLX's layout, so only mlx-lm could read it merged. "
            "Export it as mlx, or relearn on the original model"
        )


async def merge(request: Merge) -> Merged:
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", merge_process.__name__),
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,
    )
    assert child.stdin and child.stdout and child.stderr
    try:
        # Its input stays open, and it ends when that closes, so it cannot outlive the pipeline.
        child.stdin.writelines(merge_process.framed(request))
        data, log = await asyncio.gather(child.stdout.read(), child.stderr.read())
    except BaseException:
        with contextlib.suppress(ProcessLookupError):
            child.kill()
        raise
    finally:
        await child.wait()
        child.stdin.close()
    if child.returncode:
        last = log.decode(errors="replace").strip().rpartition("\n")[2] or "it may have run out of memory"
        raise AfterturnError(f"the merging process ended with status {child.returncode}: {last}")
    answer = merge_process.receive(io.BytesIO(data))
    if isinstance(answer, Failure):
        raise error_from_code(answer.code, answer.message)
    assert isinstance(answer, Merged)
    return answer
