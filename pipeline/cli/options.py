"""The options that commands share."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

Home = Annotated[
    str | None,
    Option(metavar="DIR", help="Where lessons and versions are kept. Default: AFTERTURN_HOME, or yours."),
]
Model = Annotated[
    str | None,
    Option(
        metavar="NAME", help="A hub name or a folder. Default: the home's, or one that suits the machine."
    ),
]
ConfigFile = Annotated[
    str | None, Option("--config", metavar="FILE", help="A TOML file, or a profile's name.")
]
AdapterName = Annotated[str, Option("--adapter", metavar="NAME", help="Whose memory to use.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Relearn = Annotated[bool, Option("--relearn", help="Move the home to --model, and learn its lessons again.")]
Purge = Annotated[
    bool, Option("--purge", help="Also erase the text, and the versions that held it, for good.")
]


@dataclass(frozen=True)
class Target:
    """The pipeline that a command wants."""

    home: str | None
    model: str | None = None
    config: str | None = None
    relearn: bool = False
