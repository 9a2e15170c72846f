"""A version costs what it changes, and the changes add up to the whole."""

import random
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

from afterturn.actors.checkpoint import blocks
from afterturn.actors.optimizer.adamw import initial_state
from afterturn.actors.optimizer.candidate import Candidate
from afterturn.schemas.errors import Conflict, InvalidInput
from afterturn.schemas.lora import LoraSpec, Site
from afterturn.schemas.messages import storage
from tests.actors.checkpoint.store import Store


def instructions(store, work):
    """SQLite's own count of its work, which no other load on the machine changes."""
    steps, sql = [], store.service.home.database.sql
    sql.set_progress_handler(lambda: steps.append(0), 10)
    work()
    sql.set_progress_handler(None, 0)
    return len(steps)


def test_no_everyday_request_costs_more_in_a_larger_memory(tmp_path):
    store = Store(tmp_path, config={"storage": {"keep_versions": 5}})
    store.service.home.database.sql.execute("PRAGMA synchronous=OFF")

    def costs(size):
        while (count := sum(store.info.lessons.values())) < size:
            store.teach(f"Server {count} is in the attic")
            store.feed(f"ticket {count}=billing")
        new = count + 1
        store.service.home.scrub()  # the search index is in up to 16 pieces, whatever its size
        requests = {
            "commit": lambda: store.teach(f"Server {new} is by the xylophone"),
            "study": lambda: store.study(new),
            "correction": lambda: store.teach(f"Server {new} is gone", supersedes=[new]),
            "feedback": lambda: store.feed(f"ticket {new}=refund"),
            "gate": lambda: store.gate(since=store.version - 3),
            "rollback": lambda: store.rollback(store.version - 2),
            "undo": lambda: store.rollback(None),
            "forget": lambda: store.ask(storage.Forget, lesson=new + 1),
            "page": lambda: store.find(newest_first=True, after=new - 20, limit=10),
            "search": lambda: store.find(search="xylophone"),
            "next lesson": lambda: store.find(statuses=["pending"], urgent_first=True, limit=1),
            "next study": lambda: store.find(unstudied=True, limit=1),
        }
        return {name: instructions(store, work) for name, work in requests.items()}

    small, large = costs(60), costs(600)
    assert {name: cost for name, cost in large.items() if cost > 1.5 * small[name] + 20} == {}


def routes(contents, held=None):
    exact, studied, cues = (dict(each) for each in held or ({}, {}, {}))
    for lesson in contents.changed:
        exact.pop(lesson, None)
        studied.pop(lesson, None)
    exact |= contents.exact
    cues |= {cue.lesson: cue for stored in contents.cards for cue in stored.card.cues}
    return exact, studied | contents.studied, {lesson: cues[lesson] for lesson in exact}


def change_at_random(store, chance, number):
    learned, stale = (
        store.find(statuses=["learned"]),
        store.ask(storage.ListEntries, role=None, stale=True).entries,
    )
    lesson, origin = chance.choice(learned or [1]), store.info.origin
    choices = [
        lambda: store.teach(f"Fact {number}"),
        lambda: store.teach(f"Fact {number}", into=chance.choice([None, *store.entries])),
        lambda: store.teach(f"Fact {number}", supersedes=[lesson]),
        lambda: store.feed(f"ticket {number}=a", chance.choice("xy")),
        lambda: store.study(lesson, origin and origin.block),
        lambda: stale and store.rebuild(stale[0]),
        lambda: store.ask(storage.Forget, lesson=lesson, purge=chance.random() < 0.2),
        lambda: store.ask(storage.Retract, lessons=[lesson]),
        lambda: store.rollback(chance.choice(store.versions)),
        lambda: store.rollback(None),
        store.set_origin,
    ]
    with suppress(Conflict, InvalidInput):
        chance.choices(choices, [4, 4, 2, 4, 5, 4, 2, 1, 2, 2, 0.5])[0]()


@pytest.mark.parametrize("seed", range(3))
def test_any_history_keeps_versions_totals_and_files_in_step(tmp_path, seed):
    store, chance = Store(tmp_path, config={"storage": {"keep_versions": 6}}), random.Random(seed)
    store.teach("First")
    seen = {}
    for number in range(120):
        change_at_random(store, chance, number)
        entries, lessons, info = store.of_role(None), store.lessons, store.info
        now = seen[store.version] = routes(store.gate())
        earlier = chance.choice(list(seen))
        contents = store.gate(since=earlier)
        assert routes(contents, seen[earlier] if contents.since else None) == now
        if earlier in store.versions:
            assert routes(store.gate(version=earlier)) == seen[earlier]
        assert now[0] == {
            lesson: each.block for each in entries if each.role == "exact" for lesson in each.lessons
        }
        assert now[1].keys() <= now[0].keys()
        assert {lesson for each in entries for lesson in each.lessons} == set(
            store.find(statuses=["learned"])
        )
        forgotten = set(store.find(statuses=["forgotten"]))
        assert all(each.stale for each in entries if forgotten & set(each.trained))
        assert info.lessons == Counter(each.status for each in lessons)
        assert (info.stale_blocks, info.unstudied) == (
            sum(each.stale for each in entries),
            len(store.find(unstudied=True)),
        )
    store.ask(storage.Reset, purge=True)
    sql = store.service.home.database.sql
    assert [
        sql.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in ("entries", "members", "cues")
    ] == [0] * 3
    assert not list(tmp_path.rglob("*.safetensors"))


def test_a_lessons_block_is_stored_in_16_bits_exactly_as_it_was_served():
    spec = LoraSpec(
        sites=[Site(name="site", layer=0, inputs=2560, outputs=960)], rank=4, scale=2.0, reach="reply"
    )
    state = initial_state(spec, 1)
    served = Candidate(state, "inference").weights
    data = blocks.encode(state.model_copy(update={"weights": served}), finished=True)
    assert len(data) < 2 * spec.size + 1000
    np.testing.assert_array_equal(blocks.decode(data).weights, served)
    np.testing.assert_array_equal(blocks.decode(blocks.encode(state)).weights, state.weights)


def test_search_finds_parts_of_words_in_any_script_and_takes_no_syntax(store):
    store.record(
        "Zoë works at the Café Müller", "我的猫叫小白", 'He said "100%" OR so', "Where is Zoe?=In York"
    )
    found = {
        "zoe CAFE": [1],
        "ller": [1],
        "小白": [2],
        "猫叫小": [2],
        '"100%"': [3],
        "zoe": [1, 4],
        "yo zoë": [4],
    }
    found |= {each: [] for each in ("zoe OR cat", "z_e", "caf*", "text:zoe", "') --")}
    assert {words: store.find(search=words) for words in found} == found
    assert store.find(search="zoe", after=1) == store.find(search="zoe", newest_first=True, limit=1) == [4]
    assert store.find(newest_first=True, after=4, limit=2) == [3, 2]
