"""Most tests share one pipeline on a tiny model, each with an adapter of its own. Ray starts once."""

import contextlib
import functools
import importlib
import itertools
import os

import httpx
import pytest
from hypothesis import settings

from afterturn.actors.inference.model import cpu
from afterturn.pipeline import Pipeline
from tests import tiny
from tests.support import REAL_MODEL

os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "LANGSMITH_TRACING": "false", "DO_NOT_TRACK": "1"}
cpu.prepare()  # before any test imports MLX. Its functions stay stock here, as a reference for the actors'
importlib.import_module("mlx.core").disable_compile()  # on a CPU, it runs g++ for each kernel
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

# Or one test's statements would take the cores from all that follow.
NO_IDLE_STUDY = {"study": {"when_idle": False}}
_names = itertools.count(1)


def pytest_collection_modifyitems(items):
    for item in items:
        if {"pipeline", "real_pipeline"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Call it with one of `tiny.KINDS` for that model's folder."""
    folder = tmp_path_factory.mktemp("models")
    return functools.cache(lambda kind="llama": tiny.build(kind, folder / kind))


@pytest.fixture(scope="session")
def pipeline(tiny_model, tmp_path_factory):
    config = NO_IDLE_STUDY | {"limits": {"reply_tokens": 16}}
    with Pipeline.launch(
        tmp_path_factory.mktemp("home"), model=tiny_model(), config=config, port=0
    ) as running:
        yield running


@pytest.fixture(scope="session")
def real_pipeline(tmp_path_factory):
    with Pipeline.launch(
        tmp_path_factory.mktemp("real"), model=REAL_MODEL, config=NO_IDLE_STUDY, port=0
    ) as running:
        yield running


@pytest.fixture
def home(pipeline):
    """The shared pipeline's home, for commands to attach to."""
    return pipeline.status()["home"]


@pytest.fixture
def name():
    return f"agent{next(_names)}"


@pytest.fixture
def adapter(pipeline, name):
    return pipeline.adapter(name)


@pytest.fixture
def http(pipeline):
    with httpx.Client(base_url=pipeline.url, timeout=120, trust_env=False) as client:
        yield client


@pytest.fixture
def launch(pipeline, tiny_model, tmp_path):
    """Launches pipelines of the test's own, on the shared one's Ray, and closes them afterwards."""
    with contextlib.ExitStack() as cleanup:

        def start(home=tmp_path / "home", **options):
            options = {"model": tiny_model(), "config": {"limits": {"reply_tokens": 16}}} | options
            return cleanup.enter_context(Pipeline.launch(home, **options))

        yield start
