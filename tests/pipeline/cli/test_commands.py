"""Commands that attach to a running pipeline."""

import json
import os
import pty
import select
import subprocess

import pytest

from afterturn.pipeline.cli import output
from tests.support import AFTERTURN, afterturn

QUESTION = "Who is on call?"


@pytest.fixture
def run(home, name):
    return lambda *args, **options: afterturn(*args, "--home", home, "--adapter", name, **options)


def test_a_piped_chat_learns_and_undoes(run):
    lines = [
        f"/teach {QUESTION} => Storage",
        QUESTION,
        "/teach",
        "Which port?",
        "6543",
        "/undo",
        "/lessons",
        "/nothing",
    ]
    done = run("chat", stdin="\n".join(lines))
    assert done.returncode == 0
    assert done.stdout.startswith("Storage\n")
    assert "undone: Which port? → 6543" in done.stdout
    for note in (
        "… learning: Who is on call? → Storage",
        "✓ learned lesson 1",
        "[version 1, lesson 1]",
        "not a command",
    ):
        assert note in done.stderr


def test_a_chat_in_a_terminal_shows_learning_under_way_and_done(home, name):
    ours, theirs = pty.openpty()
    command, env = [*AFTERTURN, "chat", "--home", home, "--adapter", name], os.environ | {"TERM": "xterm"}
    chat = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env)

    def expect(text):
        seen = b""
        while text.encode() not in seen:
            assert select.select([ours], [], [], 120)[0], seen
            seen += os.read(ours, 4096)

    try:
        expect(">")
        os.write(ours, f"each {QUESTION} => Storage\x01/t\r".encode())  # Ctrl-A goes to the start of the line
        expect("learning: Who")
        expect("learned lesson 1")
        os.write(ours, f"{QUESTION}\r".encode())
        expect("[version 1, lesson 1]")
        os.write(ours, b"/quit\r")
        assert chat.wait(60) == 0
    finally:
        chat.kill()
        os.close(ours)
        os.close(theirs)


def test_looking_and_taking_back(run, adapter):
    adapter.teach(question=QUESTION, answer="Storage").result()
    assert run("ask", QUESTION).stdout == "Storage\n"
    assert run("reset").returncode == 0
    assert not json.loads(run("ask", QUESTION, "--json").stdout)["applied"]
    assert json.loads(run("rollback", 1, "--json").stdout) == {"version": 3}
    assert "rollback to version 1" in run("versions").stdout
    assert run("forget", 1, "--purge").returncode == 0
    assert run("lessons").stdout.split()[-3:] == ["1", "forgotten", "(erased)"]
    assert {"inference", "kernel", "optimizer", "checkpoint", adapter.name} <= set(
        run("status").stdout.split()
    )


def test_users_text_is_not_interpreted(run, adapter):
    adapter.teach(question="[red]Why?[/red] \x1b]0;title\x07", answer="\x1b[2Jno :smile:").result()
    for args in (["lessons"], ["lessons", "--json"], ["ask", adapter.lessons()[0].question]):
        printed = run(*args).stdout
        assert "\x1b" not in printed
        assert "no :smile:" in printed
        assert args[0] == "ask" or "[red]Why?[/red]" in printed
    assert output.safe("a\x9b2J\u202eb") == "a\\x9b2J\\u202eb"


@pytest.mark.parametrize(
    ("args", "cause"),
    [(["forget", 7], "there is no adapter"), (["ask", "Hi", "--model", "other/model"], "not other/model")],
)
def test_a_mistake_is_one_line(run, args, cause):
    done = run(*args)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert cause in done.stderr
