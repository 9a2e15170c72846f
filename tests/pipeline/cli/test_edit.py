"""Searching and editing lessons from the command line."""

import json

from tests.support import afterturn


def test_lessons_are_edited_in_part_and_searched(adapter, home):
    def run(*args, **options):
        return afterturn(*args, "--home", home, "--adapter", adapter.name, **options)

    def learned():
        return [(each.question, each.answer) for each in adapter.lessons("learned")]

    adapter.teach(question="Who is on call?", answer="Storage").result()
    assert run("edit", 1, "Network").stdout == "Lesson 2: Who is on call? → Network\n"
    assert learned() == [("Who is on call?", "Network")]
    missing = run("edit", 9, "Anything")
    assert missing.returncode == 1 and "has no lesson 9" in missing.stderr

    chat = run("chat", stdin="/edit 2 Who has the pager? => Billing\n/lessons pager\n")
    assert "Billing" in chat.stdout and "Network" not in chat.stdout
    assert learned() == [("Who has the pager?", "Billing")]
    found = json.loads(run("lessons", "--search", "network", "--json").stdout)["lessons"]
    assert [(each["id"], each["status"]) for each in found] == [(2, "superseded")]
