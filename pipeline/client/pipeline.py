"""Starting a pipeline, or attaching to one."""

import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

from afterturn.pipeline.client import backups
from afterturn.pipeline.client.adapter import Adapter
from afterturn.pipeline.client.exporting import absolute
from afterturn.pipeline.client.subscription import Subscription
from afterturn.pipeline.client.transport import Transport
from afterturn.pipeline.launcher import home_lock
from afterturn.pipeline.launcher.options import Options
from afterturn.pipeline.launcher.settings import ConfigSource, home_folder, load_config
from afterturn.schemas.api import DEFAULT_ADAPTER
from afterturn.schemas.errors import InvalidInput, Unavailable
from afterturn.schemas.toml import PathLike, validated

_POLL_SECONDS = 0.1


class NotRunning(Unavailable):
    pass


class Pipeline:
    """Make one with `launch` or `connect`, and `close` it, or use `with`.

    It is safe from threads. A copy that is passed to a Ray actor on the same machine is a plain client.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._cleanup = contextlib.ExitStack()

    @classmethod
    def launch(
        cls,
        home: PathLike | None = None,
        *,
        model: PathLike | None = None,
        config: ConfigSource = None,
        port: int | None = None,
        host: str = "127.0.0.1",
        api_key: str | None = None,
        allow_origins: Sequence[str] = (),
        ray_address: str | None = None,
        dashboard: bool = False,
        relearn: bool = False,
        progress: Callable[[str], None] | None = None,
    ) -> Self:
        """Starts the actors on the Ray that this process is connected to, or else on an embedded one.

        `config` is a TOML file, a profile's name or a mapping. `port` also serves HTTP; 0 takes a free one.
        """
        folder = home_folder(home)
        asked: dict[str, Any] = {
            "home": str(folder),
            "config": load_config(config, folder),
            "model": model and str(model),
        }
        asked |= {"port": port, "host": host, "api_key": api_key, "ray_address": ray_address}
        asked["allow_origins"] = [allow_origins] if isinstance(allow_origins, str) else allow_origins
        options = validated(Options, asked | {"dashboard": dashboard, "relearn": relearn}, "launch")
        from afterturn.pipeline.launcher.launcher import Launcher  # a plain client needs none of it

        launcher = Launcher(options, progress or (lambda _: None))
        pipeline = cls(Transport(launcher.socket_path))
        pipeline._cleanup.callback(launcher.close)
        return pipeline

    @classmethod
    def connect(
        cls,
        home: PathLike | None = None,
        *,
        url: str | None = None,
        api_key: str | None = None,
        timeout: float = 300,
    ) -> Self:
        """Attaches to the pipeline at `url`, or on `home`, which gets `timeout` if it is still starting."""
        if url is not None:
            if home is not None or not url.startswith(("http://", "https://")):
                raise InvalidInput("give either a home, or a url such as http://127.0.0.1:8766")
            return cls._leased(Transport(url=url.rstrip("/").removesuffix("/v1"), api_key=api_key))
        folder, deadline = home_folder(home), time.monotonic() + timeout
        while holder := home_lock.holder(folder):
            if holder.socket:
                with contextlib.suppress(Unavailable):  # it is closing, and will let go of the home
                    return cls._leased(Transport(holder.socket))
            if time.monotonic() > deadline:
                raise Unavailable(f"process {holder.pid} holds the home {folder} and does not answer")
            time.sleep(_POLL_SECONDS)
        raise NotRunning(
            f"no pipeline runs on the home {folder}: start one with Pipeline.launch or `afterturn serve`"
        )

    @property
    def url(self) -> str | None:
        """Where its port is, if it has one. OpenAI's clients want this with `/v1` added."""
        url: str | None = self.status()["url"]
        return url

    def adapter(self, name: str = DEFAULT_ADAPTER) -> Adapter:
        """It answers as the base model, and is not stored, until its first lesson. `base` never learns."""
        return Adapter(self._transport, name)

    def adapters(self) -> list[str]:
        return [each["name"] for each in self._transport.call("GET", "/v1/adapters")["adapters"]]

    def status(self) -> dict[str, Any]:
        return dict(self._transport.call("GET", "/status"))

    def events(self) -> Subscription:
        return Subscription(self._transport.open("GET", "/v1/events"))

    def set_learning_rate(self, learning_rate: float) -> None:
        """From the next step on, until the pipeline closes."""
        self._transport.call("PUT", "/v1/learning_rate", {"learning_rate": learning_rate})

    def backup(self, path: PathLike) -> Path:
        """Saves the whole home as it is at this moment, to a new file or over an older backup."""
        backups.save(self._transport, absolute(path))
        return absolute(path)

    def restore(self, path: PathLike) -> None:
        """Puts a backup in the place of all that the home has. It cannot be undone."""
        self._transport.call("POST", "/v1/restore", {"path": str(absolute(path))})

    def close(self) -> None:
        """Ends the pipeline if this launched it. Pending lessons are learned at the next launch."""
        self._cleanup.close()
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Pipeline, (self._transport,)

    @classmethod
    def _leased(cls, transport: Transport) -> Self:
        pipeline = cls(transport)
        try:
            lease = transport.open("GET", "/_lease")
            pipeline._cleanup.callback(lease.close)
            next(lease)
        except BaseException:
            pipeline.close()
            raise
        return pipeline
