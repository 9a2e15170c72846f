"""`afterturn study`."""

import time

from afterturn.pipeline.cli import output
from afterturn.pipeline.cli.options import AdapterName, AsJson, ConfigFile, Home, Model, Target
from afterturn.pipeline.cli.progress import progress

_POLL_SECONDS = 0.5


def study(
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "default",
    as_json: AsJson = False,
) -> None:
    """Study now what is not yet studied, so that the weights use it without a note."""
    from afterturn.pipeline.cli.attach import attached

    with attached(Target(home, model, config)) as pipeline:
        memory = pipeline.adapter(adapter)
        memory.wait()
        total = left = memory.study(wait=False)
        with progress("Studying", total) as show:
            while left:
                time.sleep(_POLL_SECONDS)
                left = memory.info()["unstudied"]
                show(max(total - left, 0))
        statements = [each for each in memory.lessons("learned") if each.statement]
    studied, noted = ([each.id for each in statements if each.studied == wanted] for wanted in (True, False))
    if as_json:
        output.print_json({"studied": studied, "noted": noted})
        return
    output.console().print(f"{len(studied)} of {len(statements)} statements are studied.")
    if noted:
        output.note(f"These did better with a note, and keep it: {', '.join(map(str, noted))}")
