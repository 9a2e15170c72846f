"""Finding the home, and reading the config."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import platformdirs

from afterturn.schemas.config import Config
from afterturn.schemas.toml import PathLike, read_toml, validated

ConfigSource = PathLike | Mapping[str, Any] | None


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
