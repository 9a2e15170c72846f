"""A home's label: all that may be known of a home without asking the checkpoint actor, which writes it."""

import zipfile
from pathlib import Path

from afterturn.schemas.base import Record
from afterturn.schemas.errors import Conflict, InvalidInput
from afterturn.schemas.versions import FORMAT, ModelIdentity

LABEL = "home.json"
DATABASE = "afterturn.db"


class Label(Record):
    format: int
    # A newer format may keep it elsewhere.
    model: ModelIdentity | None = None

    def readable_model(self, home: Path) -> ModelIdentity | None:
        """Refuses a home that this release cannot open."""
        if self.format > FORMAT:
            raise InvalidInput(
                f"the home {home} has format {self.format}, and this afterturn reads up to format {FORMAT}: "
                "upgrade afterturn"
            )
        return self.model


def is_backup(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return DATABASE in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


def refuse_other_model(home: Path, stored: ModelIdentity | None, model: ModelIdentity) -> None:
    if stored is not None and stored.fingerprint != model.fingerprint:
        other = f"{model.name}, whose weights have changed" if model.name == stored.name else model.name
        raise Conflict(
            f"the home {home} was made for {stored.name}, not {other}. Use that model or another home, or "
            "pass --relearn (relearn=True) to learn this home's lessons again on the new model"
        )
