"""What an actor is told at birth. A restarted actor is told the same, and recovers the rest."""

from afterturn.schemas.base import Record
from afterturn.schemas.config import Config
from afterturn.schemas.versions import ModelIdentity


class CurveKeys(Record):
    """One key pair for a whole pipeline, in Z85. Only its holders are let in."""

    public: str
    secret: str


class Briefing(Record):
    name: str
    launcher: str
    # Holds sockets and shared memory on the launcher's machine.
    runtime_folder: str
    home: str
    model: ModelIdentity
    config: Config
    # Move the home to this model, and learn its lessons again.
    relearn: bool = False
    # With keys, messages travel over TCP.
    keys: CurveKeys | None = None
