"""Reading and writing settings and tensors. Nothing here unpickles, and each error names its file."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import orjson
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, deserialize
from safetensors.numpy import save

from afterturn.pipeline.readers import source
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput, explain

S = TypeVar("S", bound=BaseModel)

PICKLE = "is a pickle, which can run code as it loads"

# Python's own json module writes these. Strings are matched too, so that they are passed over whole.
_NOT_FINITE = re.compile(r'("(?:[^"\\]|\\.)*")|-?Infinity|NaN')
_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_PICKLE_STARTS = (b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


def read_json(path: Path) -> dict[str, Any]:
    with _reading(path):
        text = source.decode(source.load(path), None, [])
        try:
            values = orjson.loads(_NOT_FINITE.sub(lambda found: found[1] or "null", text))
        except orjson.JSONDecodeError as error:
            raise InvalidInput(f"it is not JSON: {error}") from None
        if not isinstance(values, dict):
            raise InvalidInput("it is not a JSON object")
    return values


def read_settings(path: Path, kind: type[S]) -> S:
    try:
        return kind.model_validate(read_json(path))
    except ValidationError as error:
        raise InvalidInput(f"{path}: {explain(error)}") from None


def read_tensors(path: Path) -> dict[str, Array]:
    with _reading(path):
        data = path.read_bytes()
        try:
            tensors = deserialize(data)
        except SafetensorError as error:
            _refuse_impostor(data)
            raise InvalidInput(f"it is cut short, or is not safetensors ({error})") from None
        return {name: _as_float32(name, tensor) for name, tensor in tensors}


def read_array(path: Path) -> Array:
    with _reading(path), path.open("rb") as file:
        _refuse_impostor(file.read(64))
        file.seek(0)
        try:
            array = np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, EOFError, MemoryError) as error:
            holds_objects = "allow_pickle" in str(error)
            raise InvalidInput(
                f"it {PICKLE}" if holds_objects else "it is cut short, or is no .npy"
            ) from None
        if array.dtype.kind != "f":
            raise InvalidInput(f"it holds {array.dtype}, not floating-point numbers")
        return array.astype(np.float32)


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    path.write_bytes(orjson.dumps(values, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))


def write_tensors(path: Path, tensors: Mapping[str, Array], format: str) -> None:
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    path.write_bytes(save(contiguous, metadata={"format": format}))


def _as_float32(name: str, tensor: Mapping[str, Any]) -> Array:
    if tensor["dtype"] not in _TYPES:
        raise InvalidInput(f"{name} has the type {tensor['dtype']}: only {', '.join(_TYPES)} can be read")
    values = np.frombuffer(tensor["data"], _TYPES[tensor["dtype"]]).reshape(tensor["shape"])
    if tensor["dtype"] == "BF16":  # which numpy lacks: it is the upper half of a float32
        return np.asarray(values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32)


def _refuse_impostor(data: bytes) -> None:
    # A safetensors file starts with a length, which can look like a pickle's start, and then a brace.
    if data.startswith(_PICKLE_STARTS) and data[8:9] != b"{":
        raise InvalidInput(f"it {PICKLE}")
    if data.startswith(b"version https://git-lfs"):
        raise InvalidInput("it is a Git LFS pointer: run `git lfs pull`")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InvalidInput(f"{path} is missing") from None
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}") from None
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None
