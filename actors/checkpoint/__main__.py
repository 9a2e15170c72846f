"""The checkpoint actor's work for a home that no pipeline runs on.

    python -m afterturn.actors.checkpoint HOME [BACKUP]

It restores the backup, if one is named, and prints the home's label, or else a failure, as JSON.
"""

import sys
from pathlib import Path

from afterturn.actors.checkpoint import backups
from afterturn.actors.checkpoint.database import stored_label
from afterturn.actors.runtime.service import failure
from afterturn.schemas.errors import AfterturnError


def main(home: Path, backup: Path | None = None) -> None:
    try:
        for _ in backups.restore(home, backup) if backup else ():
            pass
        label = stored_label(home)
    except AfterturnError as error:
        print(failure(error).model_dump_json())
        sys.exit(1)
    print(label.model_dump_json() if label else "null")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
