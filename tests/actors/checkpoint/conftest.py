import os

import pytest

from tests.actors.checkpoint.store import Store


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda handle: None)


@pytest.fixture
def store(tmp_path):
    (tmp_path / "home").mkdir()
    return Store(tmp_path / "home")
