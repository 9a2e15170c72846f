"""Finding a model's folder, and telling one model from another. Needs no MLX."""

import hashlib
import os
import re
from fnmatch import fnmatch
from pathlib import Path

import orjson

from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.versions import ModelIdentity

_FILES = ["*.json", "model*.safetensors", "tokenizer.model", "*.tiktoken", "*.txt", "*.jinja"]
_SAMPLES, _SAMPLE_BYTES = 64, 16_384
_INDEX = "model.safetensors.index.json"
_SHARD = re.compile(r"(model.*-)(\d+)(-of-(\d+)\.safetensors)")


def locate(name: str) -> Path:
    """A local folder as it is, or a hub model, which is downloaded only if the cache lacks it."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not _is_complete(folder):
            raise InvalidInput(f"{name} is not a model folder: it needs config.json and model*.safetensors")
        if missing := _missing_shards(folder):
            raise InvalidInput(f"the model in {name} is incomplete: it lacks {missing[0]}")
        return folder.resolve()
    if name.startswith(("/", ".", "~")) or folder.exists():
        raise InvalidInput(f"model not found: there is no folder {name}")
    folder = _from_hub(name)
    if not _is_complete(folder):
        raise InvalidInput(f"model {name} has no safetensors weights, which MLX needs")
    return folder


def identify(name: str, folder: Path) -> ModelIdentity:
    """Hashes samples from all over the weights, as reading gigabytes would slow every launch."""
    digest = hashlib.sha256()
    for path in sorted(folder.glob("model*.safetensors")):
        size = path.stat().st_size
        digest.update(str(size).encode())
        with path.open("rb") as file:
            for sample in range(_SAMPLES):
                file.seek(size * sample // _SAMPLES)
                digest.update(file.read(_SAMPLE_BYTES))
    is_local = Path(name).expanduser().is_dir()
    return ModelIdentity(name=str(folder) if is_local else name, fingerprint=digest.hexdigest())


def _is_complete(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any(folder.glob("model*.safetensors"))


def _from_hub(name: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, "config.json")
        if isinstance(cached, str) and _is_downloaded(Path(cached).parent):
            return Path(cached).parent
        return _download(name)
    except Exception as error:  # the hub client raises its own, httpx's and the system's errors
        raise InvalidInput(_why_not(name, error)) from error


def _why_not(name: str, error: Exception) -> str:
    """The first line of the hub's own error has only a status and a request's id."""
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    log_in = "log in with `hf auth login`, or set HF_TOKEN"
    if any(isinstance(each, GatedRepoError) for each in (error, error.__cause__)):
        return f"model {name} is gated: accept its terms at https://huggingface.co/{name}, and then {log_in}"
    if isinstance(error, RepositoryNotFoundError):
        reason = f"it has no such model; for a private one, {log_in}"
    else:
        reason = " ".join(str(error).split())[:400] or type(error).__name__
    return f"model not found: {name} is no folder and cannot be had from the Hugging Face hub ({reason})"


def _download(name: str) -> Path:
    """File by file at `main`: `snapshot_download` lists by commit, which some mirrors cannot answer."""
    from huggingface_hub import hf_hub_download, list_repo_files

    files = [file for file in list_repo_files(name) if any(fnmatch(file, kind) for kind in _FILES)]
    # The cache is looked up by config.json, so that comes last and marks a finished download.
    for file in sorted(files, key=lambda file: file == "config.json"):
        if "/" not in file:
            folder = Path(hf_hub_download(name, file)).parent
    if "config.json" not in files:
        raise FileNotFoundError("it has no config.json")
    return folder


def _is_downloaded(folder: Path) -> bool:
    """An interrupted download leaves some files and not others."""
    has_vocabulary = any(folder.glob("tokenizer.*")) or any(folder.glob("*.tiktoken"))
    has_tokenizer = has_vocabulary and (folder / "tokenizer_config.json").is_file()
    return _is_complete(folder) and has_tokenizer and not _missing_shards(folder)


def _missing_shards(folder: Path) -> list[str]:
    """By the index, or by their numbers if there is none or a conversion has left it stale."""
    present = {path.name for path in folder.glob("*.safetensors")}
    wanted = {
        f"{found[1]}{number:0{len(found[2])}}{found[3]}"
        for found in filter(None, map(_SHARD.fullmatch, present))
        for number in range(1, int(found[4]) + 1)
    }
    try:
        listed = set(orjson.loads((folder / _INDEX).read_bytes())["weight_map"].values())
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        listed = set()
    return sorted((listed if listed & present else wanted) - present)
