"""`afterturn backup` and `afterturn restore`."""

import sys
from typing import Annotated

import typer
from typer import Argument, Option

from afterturn.pipeline.cli import output
from afterturn.pipeline.cli.options import AsJson, ConfigFile, Home, Model, Target


def backup(
    file: Annotated[str, Argument(metavar="FILE", help="A new file, or an older backup to replace.")],
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Save every adapter, lesson and version to one zip file."""
    from afterturn.pipeline.cli.attach import attached
    from afterturn.pipeline.launcher.settings import home_folder
    from afterturn.schemas.errors import InvalidInput
    from afterturn.schemas.home import DATABASE

    if not (home_folder(home) / DATABASE).exists():
        raise InvalidInput(f"there is no home at {home_folder(home)}, so there is nothing to back up")
    with attached(Target(home, model, config)) as pipeline:
        path, adapters = pipeline.backup(file), pipeline.adapters()
    size = path.stat().st_size
    if as_json:
        output.print_json({"file": str(path), "bytes": size, "adapters": adapters})
    else:
        output.say(f"Saved {output.count(len(adapters), 'adapter')} to {path} ({size / 1e6:,.1f} MB).")


def restore(
    file: Annotated[str, Argument(metavar="FILE", help="What `backup` wrote.")],
    yes: Annotated[bool, Option("--yes", help="Do not ask before the home is replaced.")] = False,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Put a backup in the place of all that the home has."""
    from afterturn.pipeline.client.exporting import absolute
    from afterturn.pipeline.client.pipeline import NotRunning, Pipeline
    from afterturn.pipeline.launcher import closed_home
    from afterturn.pipeline.launcher.settings import home_folder
    from afterturn.schemas.errors import InvalidInput
    from afterturn.schemas.home import DATABASE

    folder, path = home_folder(home), absolute(file)
    if not path.is_file():
        raise InvalidInput(f"there is no file {path}")
    if not yes and sys.stdin.isatty() and (folder / DATABASE).exists():
        typer.confirm(
            "All that the home has learned since that backup will be lost. Go on?", abort=True, err=True
        )
    try:
        with Pipeline.connect(folder) as pipeline:
            pipeline.restore(path)
    except NotRunning:  # none is started, since a damaged home would not open
        closed_home.restore(folder, path)
    if as_json:
        output.print_json({"file": str(path), "home": str(folder)})
    else:
        output.say(f"Restored {path} into {folder}.")
