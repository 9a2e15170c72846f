"""Adds weights into a copy of a checkpoint, a shard at a time, so that its names and layout stay."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any

import mlx.core as mx
import numpy as np
import orjson
from mlx.utils import tree_flatten
from mlx_lm.utils import load_model

from afterturn.actors.inference.export.layout import as_transformers
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.messages.weights import Merge

_INDEX = "model.safetensors.index.json"
_COPIED = (".json", ".jinja", ".txt", ".model", ".tiktoken")
_PACKING = (".scales", ".biases")


class Merger:
    def __init__(self, request: Merge) -> None:
        self._request = request
        self._source, self._target = Path(request.source), Path(request.target)
        # Arrays are read only when they are used, so the whole model is never in memory.
        self._model = load_model(self._source, lazy=True)[0]
        self._modules = dict(self._model.named_modules())
        self._changes = self._find_changes()
        self._intended = self._landed = 0.0
        self._unpacked = False

    def write(self) -> float:
        """Returns how much of the change survived: the written change, projected on the intended one."""
        where, size = dict[str, str](), 0
        converts = self._request.dtype != "quantized" and self._is_mlx_qwen3_5()
        for path in self._shards():
            stored = self._everything()
            merged = dict(tensor for name in _load(path) for tensor in self._tensors(name, stored))
            if converts:
                merged = dict(starmap(as_transformers, merged.items()))
            metadata = {"format": "pt" if converts else self._layout()}
            mx.save_safetensors(str(self._target / path.name), merged, metadata=metadata)
            where |= dict.fromkeys(merged, path.name)
            size += sum(value.nbytes for value in merged.values())
        for path in self._source.iterdir():
            if path.is_file() and (path.suffix in _COPIED or path.name.startswith(("LICENSE", "NOTICE"))):
                shutil.copyfile(path, self._target / path.name)
        if (self._source / _INDEX).exists():
            self._write_json(_INDEX, {"metadata": {"total_size": size}, "weight_map": where})
        if self._request.dtype != "auto" or self._unpacked:
            self._update_config()
        return self._landed / self._intended if self._intended else 0.0

    def _find_changes(self) -> dict[str, list[Callable[[], Array]]]:
        found: dict[str, list[Callable[[], Array]]] = {}
        loaded = dict(tree_flatten(self._model.parameters()))
        for part in self._request.parts:
            for site, a, b in part.spec.pairs(part.values):
                found.setdefault(f"{site.name}.weight", []).append(partial(np.matmul, part.spec.scale * b, a))
            # As a difference, because mlx-lm shifts some norms' weights as it loads them.
            for tensor, whole in part.spec.tensors(part.values):
                found.setdefault(tensor.name, []).append(partial(_minus, whole, loaded[tensor.name]))
        return {self._request.stored_as[name]: changes for name, changes in found.items()}

    def _tensors(self, name: str, stored: dict[str, mx.array]) -> Iterator[tuple[str, mx.array]]:
        stem, dtype = name.rpartition(".")[0], self._request.dtype
        packed = f"{stem}.scales" in stored
        if packed and name.endswith(_PACKING):  # they go with their weight
            return
        value, packing = stored[name], self._packing(stem) if packed and name.endswith(".weight") else None
        extras = [stem + ending for ending in _PACKING if stem + ending in stored] if packing else []
        if dtype == "quantized" and name not in self._changes:
            yield from ((each, stored[each]) for each in (name, *extras))
            return
        before = _unpack([stored[each] for each in (name, *extras)], packing) if packing else value
        kind = before.dtype
        self._unpacked |= packing is not None
        if dtype not in ("auto", "quantized") and mx.issubdtype(kind, mx.floating):
            kind = getattr(mx, dtype)
        if name not in self._changes:
            yield name, before.astype(kind)
            return
        change = np.sum([compute().reshape(before.shape) for compute in self._changes[name]], axis=0)
        after = (before.astype(mx.float32) + mx.array(change)).astype(kind)
        written = [after]
        if packing and dtype == "quantized":
            written = list(mx.quantize(after, **packing))
            after = _unpack(written, packing)
        self._intended += float(np.vdot(change, change))
        self._landed += float(np.vdot(change, -_minus(np.asarray(before.astype(mx.float32)), after)))
        yield from zip((name, *extras), written, strict=False)

    def _packing(self, stem: str) -> dict[str, Any]:
        module = self._modules.get(stem)
        if module is None or not hasattr(module, "bits"):
            raise InvalidInput(
                f"the merged format cannot unpack {stem}: mlx-lm does not load it by that name"
            )
        return {"group_size": module.group_size, "bits": module.bits, "mode": module.mode}

    def _update_config(self) -> None:
        dtype, config = self._request.dtype, orjson.loads((self._source / "config.json").read_bytes())
        for section in (config, config.get("text_config") or {}):
            if dtype != "quantized" and self._unpacked:
                section.pop("quantization", None)
                section.pop("quantization_config", None)
            if dtype not in ("auto", "quantized"):
                section |= {key: dtype for key in ("dtype", "torch_dtype") if key in section}
        self._write_json("config.json", config)

    def _is_mlx_qwen3_5(self) -> bool:
        kernels = (value for name, value in self._everything().items() if name.endswith("conv1d.weight"))
        return getattr(self._model, "model_type", "") == "qwen3_5" and any(
            each.shape[-1] == 1 for each in kernels
        )

    def _layout(self) -> str:
        return str(mx.load(str(self._shards()[0]), return_metadata=True)[1].get("format", "pt"))  # type: ignore

    def _shards(self) -> list[Path]:
        return sorted(self._source.glob("model*.safetensors"))

    def _everything(self) -> dict[str, mx.array]:
        """A weight's scales can lie in another shard than the weight."""
        return {name: value for path in self._shards() for name, value in _load(path).items()}

    def _write_json(self, name: str, values: dict[str, Any]) -> None:
        (self._target / name).write_bytes(orjson.dumps(values, option=orjson.OPT_INDENT_2))


def _load(path: Path) -> dict[str, mx.array]:
    return mx.load(str(path))  # type: ignore[return-value]


def _unpack(parts: list[Any], packing: dict[str, Any]) -> mx.array:
    return mx.dequantize(*parts, **packing)


def _minus(values: Array, other: mx.array) -> Array:
    return np.asarray(values - np.asarray(other.astype(mx.float32)))
