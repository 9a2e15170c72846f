import os

import orjson
import pytest

from afterturn.pipeline.cli.teach import split
from tests.support import FACTS, afterturn, as_lessons

TABLE = "My facts\n\nAsk;Say\nWhat is the capital of Zorbia?;Quillhaven\nWho is on call?;\n"
COLUMNS = ("--question", "ask", "--answer", "say")


def test_a_dry_run_shows_text_as_text_and_makes_no_home(tmp_path):
    done = afterturn(
        "teach", "-", "--dry-run", "--home", tmp_path / "home", stdin="Q: [red]Who?\nA: \x1b[2J007"
    )
    assert done.returncode == 0 and "line 1: [red]Who? → \\x1b[2J007" in done.stdout
    assert not (tmp_path / "home").exists()


def test_a_dry_run_prints_in_an_ascii_locale(tmp_path):
    locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = afterturn("teach", "-", "--dry-run", "--json", "--home", tmp_path, stdin="Zoë sings.", env=locale)
    assert orjson.loads(done.stdout)["lessons"] == [{"where": "line 1", "statement": "Zoë sings."}]


def test_a_bad_row_stops_the_file_before_a_pipeline_starts(tmp_path):
    done = afterturn("teach", "-", *COLUMNS, "--json", "--home", tmp_path / "home", stdin=TABLE)
    assert done.returncode == 1 and "line 5: 'say' is empty" in done.stderr and "--skip-bad" in done.stderr
    assert orjson.loads(done.stdout)["problems"] == [{"where": "line 5", "message": "'say' is empty"}]
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize("limit", ["lesson_characters", "pending_lessons"])
def test_limits_come_from_the_config(tmp_path, limit):
    (tmp_path / "config.toml").write_text(f"[limits]\n{limit} = 1\n")
    done = afterturn("teach", "-", "--dry-run", "--home", tmp_path, stdin="Ana paints.\nBo sings.\n")
    assert done.returncode == 1 and f"limits.{limit}" in done.stderr


def test_a_large_file_is_split_into_requests():
    lessons = as_lessons(FACTS)
    parts = list(split(lessons, 200))
    assert len(parts) > 1 and [lesson for part in parts for lesson in part] == lessons
    assert all(len(orjson.dumps(part)) <= 201 for part in parts)


@pytest.mark.slow
def test_the_good_rows_are_taught_once(home, name, adapter, tmp_path):
    (file := tmp_path / "facts.csv").write_text(TABLE, encoding="utf-16")
    command = ("teach", file, *COLUMNS, "--skip-bad", "--home", home, "--adapter", name)
    first = afterturn(*command)
    assert first.returncode == 0, first.stderr
    assert "Learned 1 lesson;" in first.stdout and "Learning 1/1" in first.stderr
    version = adapter.info()["version"]
    again = orjson.loads(afterturn(*command, "--json").stdout)
    assert (again["already_known"], again["version"]) == (1, version)
    assert [(lesson.answer, lesson.status) for lesson in adapter.lessons()] == [("Quillhaven", "learned")]
