"""Tells what kind of adapter a path holds, and whether it was made for this model."""

from dataclasses import dataclass
from pathlib import Path

from afterturn.pipeline.export.formats import card, files, jit_lora, mlx_adapter, peft_adapter
from afterturn.pipeline.export.formats.model import Model
from afterturn.pipeline.export.formats.pairs import Pair, joined
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.export import ImportFormat
from afterturn.schemas.messages.weights import Weights

_PICKLES = (".bin", ".pt", ".pth", ".pkl", ".pickle", ".ckpt")
_KINDS = "an mlx-lm adapter, a PEFT adapter or a jit-lora folder"


@dataclass(frozen=True)
class Found:
    format: ImportFormat
    weights: Weights
    notes: list[str]


def read(path: Path, model: Model, alpha: float | None = None, any_base: bool = False) -> Found:
    """`path` is the adapter's folder or a file in it, such as one of mlx-lm's numbered checkpoints."""
    folder = adapter_folder(path)
    if not (folder / peft_adapter.CONFIG).exists():
        notes = ["jit-lora names no base model, so only the shapes were checked."]
        if alpha is None:
            notes.append(f"It stores no alpha: {jit_lora.ALPHA:g} was assumed. --alpha gives another.")
        return _found(
            "jit-lora", jit_lora.read(folder / jit_lora.CONFIG, model, alpha or jit_lora.ALPHA), notes
        )
    if alpha is not None:
        raise InvalidInput("--alpha is for jit-lora's folders: this adapter stores its own scale")
    config = folder / peft_adapter.CONFIG
    values = files.read_json(config)
    is_peft = bool({"peft_type", "lora_alpha"} & values.keys())
    named = values.get("base_model_name_or_path" if is_peft else "model")
    notes = [] if any_base else _check_base(str(named or ""), folder, model)
    reader, usual = (
        (peft_adapter.read, peft_adapter.TENSORS) if is_peft else (mlx_adapter.read, mlx_adapter.TENSORS)
    )
    tensors = path if path.suffix == ".safetensors" and path != folder else folder / usual
    if not tensors.exists():
        _refuse_pickles(folder)
        raise InvalidInput(f"missing tensors: there is no {tensors}")
    return _found("peft" if is_peft else "mlx", reader(config, tensors, model), notes)


def adapter_folder(path: Path) -> Path:
    try:
        return _folder(path)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}") from None


def _folder(path: Path) -> Path:
    if not path.exists():
        raise InvalidInput(f"there is no file or folder {path}")
    if path.is_file() and path.suffix.lower() in _PICKLES:
        raise _pickled(path)
    if path.is_file() and path.suffix not in (".json", ".safetensors"):
        cure = {".jsonl": ": `afterturn teach` reads lessons", ".zip": ": unpack it first"}
        raise InvalidInput(f"{path} is not {_KINDS}{cure.get(path.suffix, '')}")
    folder = path if path.is_dir() else path.parent
    configs = (peft_adapter.CONFIG, jit_lora.CONFIG)
    if any((folder / name).exists() for name in configs):
        return folder
    _refuse_pickles(folder)
    if (folder / "config.json").exists():
        raise InvalidInput(f"{folder} is a whole model, not an adapter: name it with --model")
    inner = sorted(each.parent.name for name in configs for each in folder.glob(f"*/{name}"))
    hint = f" These folders in it do: {', '.join(inner[:8])}" if inner else ""
    raise InvalidInput(f"{folder} is not {_KINDS}: it has no {' or '.join(configs)}.{hint}")


def _check_base(named: str, folder: Path, model: Model) -> list[str]:
    fingerprint = card.fingerprint_in(folder)
    if not (named or fingerprint):
        return ["The adapter names no base model, so only the shapes were checked."]
    if not (fingerprint == model.identity.fingerprint if fingerprint else model.is_called(named)):
        other = "other weights of " * (named == model.name)
        raise InvalidInput(
            f"wrong base model: the adapter was made for {other}{named}, and this home uses {model.name}. "
            "If that is a renamed or quantized copy, pass --any-base"
        )
    return []


def _found(format: ImportFormat, pairs: list[Pair], notes: list[str]) -> Found:
    if not any(pair.scale and pair.a.any() and pair.b.any() for pair in pairs):
        raise InvalidInput("the adapter changes nothing: its weights or its scale are zero")
    return Found(format, joined(pairs), notes)


def _refuse_pickles(folder: Path) -> None:
    for path in sorted(folder.iterdir()):
        # transformers' trainer leaves its own state beside an adapter.
        if path.suffix.lower() in _PICKLES and path.stem.startswith(("adapter", "pytorch_model", "lora")):
            raise _pickled(path)


def _pickled(path: Path) -> InvalidInput:
    return InvalidInput(f"{path} {files.PICKLE}: save the adapter as safetensors")
