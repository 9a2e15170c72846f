"""Finding the home, and reading the config."""

import os
import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar

import platformdirs
from pydantic import BaseModel, ValidationError

from afterturn.schemas.config import Config
from afterturn.schemas.errors import InvalidInput, explain

PathLike = str | os.PathLike[str]
ConfigSource = PathLike | Mapping[str, Any] | None
S = TypeVar("S", bound=BaseModel)


def home_folder(home: PathLike | None) -> Path:
    chosen = home or os.environ.get("AFTERTURN_HOME") or platformdirs.user_data_dir("afterturn")
    return Path(chosen).expanduser().resolve()


def load_config(source: ConfigSource, home: Path | None = None) -> Config:
    """From a mapping, a TOML file or a profile's name. With none, the home's `config.toml` if it has one."""
    if source is None:
        own = home and home / "config.toml"
        source = own if own and own.is_file() else {}
    if isinstance(source, Mapping):
        return validated(Config, source, "config")
    return validated(Config, read_toml(source), f"config {source}")


def validated(kind: type[S], values: Mapping[str, Any], what: str) -> S:
    try:
        return kind.model_validate(dict(values))
    except ValidationError as error:
        raise InvalidInput(f"{what}: {explain(error)}") from None


def read_toml(source: PathLike) -> dict[str, Any]:
    shipped = resources.files("afterturn.configs").iterdir()
    profiles = {file.name.removesuffix(".toml"): file for file in shipped if file.name.endswith(".toml")}
    path = Path(source).expanduser()
    file = path if path.is_file() else profiles.get(str(source), path)
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        names = ", ".join(sorted(profiles))
        raise InvalidInput(f"config {source}: there is no such file or profile (profiles: {names})") from None
    except (OSError, ValueError, RecursionError) as error:
        raise InvalidInput(f"config {source}: {getattr(error, 'strerror', None) or error}") from None
