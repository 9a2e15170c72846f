"""Commands that start together on a cold home race to start its pipeline."""

import contextlib
from pathlib import Path

from afterturn.pipeline.cli import attach
from afterturn.pipeline.cli.options import Target


def test_a_command_starts_a_pipeline_again_if_the_winners_ends_first(pipeline, home, monkeypatch, tmp_path):
    starts = []

    @contextlib.contextmanager
    def daemon(options):
        """The first time, another command's pipeline held the home, and has ended since."""
        starts.append(options.home)
        if len(starts) > 1:
            Path(options.home).symlink_to(home)
        yield

    monkeypatch.setattr(attach, "_daemon", daemon)
    with attach.attached(Target(str(tmp_path / "home"))) as attached:
        assert (attached.status()["home"], len(starts)) == (home, 2)
