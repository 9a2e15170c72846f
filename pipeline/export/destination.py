"""An export's folder gets all of its files or none."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from afterturn.pipeline.link.folders import OwnedFolder, clear_abandoned
from afterturn.schemas.errors import AfterturnError, InvalidInput, StorageError

_PREFIX = ".afterturn-export-"


def check(folder: Path, home: Path) -> None:
    try:
        if folder.resolve().is_relative_to(home.resolve()):
            raise InvalidInput(f"{folder} is inside the home: export to a folder elsewhere")
        existing = next(each for each in (folder, *folder.parents) if each.exists() or each.is_symlink())
        if not existing.is_dir():
            raise InvalidInput(f"{existing} is not a folder")
        if existing == folder:
            clear_abandoned(folder, _PREFIX)
            if any(folder.iterdir()):
                raise InvalidInput(f"{folder} is not empty: name a new or empty folder")
    except OSError as error:
        raise InvalidInput(f"{folder} cannot be used: {error.strerror}") from None


@contextlib.contextmanager
def staged(folder: Path, home: Path) -> Iterator[Path]:
    """A hidden folder to write in. Its files move into `folder` if the block ends well."""
    check(folder, home)
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as cleanup:
            hidden = OwnedFolder(folder, _PREFIX)
            cleanup.callback(hidden.remove)
            (stage := hidden.path / "files").mkdir()
            yield stage
            if clash := [path.name for path in stage.iterdir() if (folder / path.name).exists()]:
                raise InvalidInput(f"{folder / clash[0]} appeared during the export, and was left as it is")
            for path in list(stage.iterdir()):
                path.rename(folder / path.name)
    except BaseException as error:
        for each in made:
            with contextlib.suppress(OSError):
                each.rmdir()
        if isinstance(error, OSError) and not isinstance(error, AfterturnError):
            raise StorageError(f"{folder} cannot be written: {error.strerror or error}") from error
        raise
