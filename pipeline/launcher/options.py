"""What a launch is asked for."""

from afterturn.schemas.base import Record
from afterturn.schemas.config import Config


class Options(Record):
    home: str
    config: Config
    # Overrides the config's. With neither, the model that the home was made for, or else the default.
    model: str | None = None
    relearn: bool = False
    # With no port, only the Unix socket is served. 0 takes any free one.
    port: int | None = None
    host: str = "127.0.0.1"
    api_key: str | None = None
    # Web pages that may use the port, beside its own.
    allow_origins: list[str] = []
    ray_address: str | None = None
    dashboard: bool = False
