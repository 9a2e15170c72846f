"""Reading a TOML file or a shipped profile, and checking it against its schema."""

import os
import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from afterturn.schemas.errors import InvalidInput, explain

PathLike = str | os.PathLike[str]
S = TypeVar("S", bound=BaseModel)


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
