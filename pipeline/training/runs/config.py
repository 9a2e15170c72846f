"""Reading a run's config, over its profile."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.runs import RunConfig
from afterturn.schemas.toml import PathLike, read_toml, validated

RunSource = PathLike | Mapping[str, Any]

# The order in which `auto` tries them.
PROFILES = ("high", "medium", "low")


@dataclass(frozen=True)
class Written:
    """A config as its author wrote it."""

    values: Mapping[str, Any]
    # What its paths are relative to.
    folder: Path
    name: str

    @classmethod
    def read(cls, source: RunSource, profile: str | None = None) -> "Written":
        chosen = {"profile": profile} if profile else {}
        if isinstance(source, Mapping):
            return cls({**source, **chosen}, Path.cwd(), "")
        path = Path(source).expanduser()
        if not path.is_file():
            raise InvalidInput(f"there is no run config {source}")
        return cls(read_toml(path) | chosen, path.resolve().parent, path.stem)

    @property
    def config(self) -> RunConfig:
        return self.under(None)

    def under(self, profile: str | None) -> RunConfig:
        values = dict(self.values)
        if profile is not None:
            text = resources.files("afterturn.configs").joinpath("runs", f"{profile}.toml").read_text("utf-8")
            values |= {
                name: {**section, **values.get(name, {})} for name, section in tomllib.loads(text).items()
            }
            values["profile"] = profile
        config = validated(RunConfig, values, f"run config {self.name}".strip())
        if config.teacher:
            config = revised(config, "teacher", model=self.model(config.teacher.model))
        return config

    def path(self, name: str) -> Path:
        return self.folder / Path(name).expanduser()

    def model(self, name: str) -> str:
        """A folder's whole path, since the pipeline may run elsewhere in the file system, or a hub name."""
        return str(self.path(name).resolve()) if self.path(name).is_dir() else name


def revised(config: RunConfig, section: str, **values: Any) -> RunConfig:
    return config.model_copy(update={section: getattr(config, section).model_copy(update=values)})
