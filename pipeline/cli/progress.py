"""How far a long command has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from afterturn.pipeline.cli import output

_QUIET_SECONDS = 30


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Call it with the number done. A bar in a terminal; elsewhere a line at each tenth, or half minute."""
    if not total:
        yield lambda _: None
    elif sys.stderr.isatty():
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

        columns = (title, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
        with Progress(*columns, console=output.console(stderr=True), refresh_per_second=2) as bar:
            task = bar.add_task("", total=total)
            yield lambda done: bar.update(task, completed=done)
    else:
        tenth, due = -1, 0.0

        def show(done: int) -> None:
            nonlocal tenth, due
            if 10 * done // total > tenth or time.monotonic() > due:
                tenth, due = 10 * done // total, time.monotonic() + _QUIET_SECONDS
                output.note(f"{title} {done}/{total}")

        show(0)
        yield show
