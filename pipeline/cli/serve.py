"""`afterturn serve`."""

import contextlib
import logging
import sys
import threading
import webbrowser
from typing import Annotated

from typer import Option

from afterturn.pipeline.cli import output
from afterturn.pipeline.cli.options import AsJson, ConfigFile, Home, Model, Relearn


def serve(
    port: Annotated[int, Option(help="0 takes a free one.")] = 8766,
    host: Annotated[str, Option(help="Any but loopback needs an API key.")] = "127.0.0.1",
    api_key: Annotated[str | None, Option(envvar="AFTERTURN_API_KEY", help="Clients must send it.")] = None,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="ORIGIN", help="Let that web page connect. Can be repeated.")
    ] = None,
    open_page: Annotated[bool, Option("--open", help="Open the web page in your browser.")] = False,
    ray_address: Annotated[str | None, Option(metavar="HOST:PORT", help="Join this Ray cluster.")] = None,
    dashboard: Annotated[bool, Option(help="Start Ray's dashboard and metrics.")] = True,
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    relearn: Relearn = False,
    as_json: AsJson = False,
) -> None:
    """Run the pipeline, with its web page and an OpenAI-compatible HTTP API, until Ctrl-C."""
    from afterturn.pipeline.client import Pipeline
    from afterturn.pipeline.launcher.daemon import end_on_signals

    end_on_signals()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as cleanup:
        with output.stages() as show:
            pipeline = Pipeline.launch(
                home,
                model=model,
                config=config,
                port=port,
                host=host,
                api_key=api_key,
                allow_origins=allow_origin or [],
                ray_address=ray_address,
                dashboard=dashboard,
                relearn=relearn,
                progress=show,
            )
            cleanup.enter_context(pipeline)
        status = pipeline.status()
        for warning in status["warnings"]:
            output.note(f"warning: {warning}", "yellow")
        page = _page_address(status["url"])
        if as_json:
            output.print_json(status)
        else:
            output.say(f"Serving {status['model']} at {status['url']}/v1 with the home {status['home']}")
            if status["dashboard_url"]:
                output.say(f"Ray dashboard: {status['dashboard_url']}")
            if status["dashboard_token_file"]:
                output.say(f"To log in, paste the token in {status['dashboard_token_file']}")
            if status["ray_metrics_port"]:
                output.say(
                    f"Metrics: {status['url']}/metrics, and Ray's on port {status['ray_metrics_port']}"
                )
            output.say(f"Chat, and look after its memory, at {page}")
        sys.stdout.flush()
        if open_page:  # with a browser that runs in the terminal, this lasts until it is closed
            threading.Thread(target=_open, args=[page], daemon=True).start()
        threading.Event().wait()


def _page_address(url: str) -> str:
    """Browsers refuse the address that stands for every interface."""
    return url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:") + "/"


def _open(page: str) -> None:
    if not webbrowser.open(page):
        output.note(f"No browser was found: open {page} yourself.", "yellow")
