"""Finding a model's folder, and telling one model from another. Needs no MLX."""

import hashlib
import os
from fnmatch import fnmatch
from pathlib import Path

from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.versions import ModelIdentity

_FILES = ["*.json", "model*.safetensors", "tokenizer.model", "*.tiktoken", "*.txt", "*.jinja"]
_SAMPLES, _SAMPLE_BYTES = 64, 16_384


def locate(name: str) -> Path:
    """A local folder as it is, or a hub model, which is downloaded only if the cache lacks it."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not _is_complete(folder):
            raise InvalidInput(f"{name} is not a model folder: it needs config.json and model*.safetensors")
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
        reason = str(error).strip().splitlines()[0] if str(error).strip() else type(error).__name__
        raise InvalidInput(
            f"model not found: {name} is no folder and cannot be had from the Hugging Face hub ({reason})"
        ) from error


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
    shards = sorted(folder.glob("model-*-of-*.safetensors"))
    has_all_shards = not shards or len(shards) == int(shards[0].stem.rsplit("-", 1)[1])
    has_vocabulary = any(folder.glob("tokenizer.*")) or any(folder.glob("*.tiktoken"))
    has_tokenizer = has_vocabulary and (folder / "tokenizer_config.json").is_file()
    return _is_complete(folder) and has_all_shards and has_tokenizer
