"""A home of format 1 becomes one of format 2, whole or not at all."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from afterturn.pipeline.launcher.closed_home import stored_model
from afterturn.schemas.messages.serving import StoredCard, StoreVectors
from afterturn.schemas.versions import ModelIdentity
from tests.actors.checkpoint.store import Store

OLD = Path(__file__).parents[2] / "homes" / "format-1"
MANIFESTS = [json.loads(path.read_text()) for path in sorted(OLD.glob("adapters/*/versions/*.json"))]
MODEL = ModelIdentity(**MANIFESTS[0]["model"])

KILLED = """
import os, pathlib, signal, sys
from afterturn.actors.checkpoint import database, migration
convert = migration.convert
def convert_and_die(sql, home):
    sql.execute("PRAGMA cache_size = 1")  # so that half-made pages reach the disk
    convert(sql, home)
    os.kill(os.getpid(), signal.SIGKILL)
migration.convert = convert_and_die
database.Database(pathlib.Path(sys.argv[1]), None)
"""


@pytest.fixture
def home(tmp_path):
    return shutil.copytree(OLD, tmp_path / "home")


def opened(home):
    return Store(home, model=MODEL.fingerprint, adapter="default")


def dump(home):
    with closing(sqlite3.connect(home / "afterturn.db")) as sql:
        return list(sql.iterdump())


def test_every_version_serves_what_its_manifest_named(home):
    store = opened(home)
    for manifest in MANIFESTS:
        store.adapter = manifest["adapter"]
        contents = store.gate(version=manifest["version"])
        assert contents.exact == {
            lesson: entry["block"] for entry in manifest["entries"] for lesson in entry["lessons"]
        }
        assert contents.origin == (manifest["origin"] or {}).get("block")
        assert {cue.lesson for each in contents.cards for cue in each.card.cues} == contents.exact.keys()
    store.adapter = "default"
    assert store.statuses == "superseded learned learned forgotten undone pending"
    assert (store.find(search="miso"), store.info.unstudied) == ([3], 1)
    assert not (home / "adapters/1/versions").exists()


def test_a_kill_leaves_format_1_as_it_was(home):
    before = dump(home)
    assert (
        subprocess.run([sys.executable, "-P", "-c", KILLED, home], check=False).returncode == -signal.SIGKILL
    )
    assert (home / "afterturn.db-wal").stat().st_size
    assert (stored_model(home), dump(home)) == (MODEL, before)
    assert opened(home).versions == [1, 2, 3, 5, 6, 7]


@pytest.mark.parametrize("lost", ["versions/7.json", "blocks"])
def test_damage_from_before_is_recovered_from(home, lost):
    path = home / "adapters/1" / lost
    for each in path.iterdir() if path.is_dir() else [path]:
        each.write_bytes(b"lost")
    store = opened(home)
    store.audit()
    kept = "pending pending" if lost == "blocks" else "learned learned"
    assert store.statuses == f"superseded {kept} forgotten undone pending"
    assert sorted(store.gate().exact) == store.find(statuses=["learned"])
    assert "version 7 of adapter default is damaged" in store.service.report()["warnings"][0]


def test_vectors_of_a_new_encoder_are_kept(home):
    store = opened(home)
    [old] = store.gate().cards
    card = old.card.model_copy(update={"encoder": "new", "vectors": old.card.vectors[:, :8]})
    store.ask(StoreVectors, stored=StoredCard(ids=old.ids, card=card))
    store.close()
    [new] = opened(home).gate().cards
    assert (new.card.encoder, new.card.vectors.tolist()) == ("new", card.vectors.tolist())
