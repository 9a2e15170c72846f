"""The web page in headless Chromium, on the real actors."""

import json

from playwright.sync_api import expect

from tests.support import FACTS, as_lessons, eventually

(QUESTION, ANSWER), (OTHER_QUESTION, OTHER_ANSWER) = list(FACTS.items())[:2]
MARKUP = "<img src=x onerror=alert(1)>"


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def confirm(page, verb):
    press(page.get_by_role("dialog"), verb)
    expect(page.get_by_role("dialog")).to_have_count(0)


def say(page, text):
    """Returns the turn, once its reply has ended."""
    turn = page.get_by_role("article").nth(page.get_by_role("article").count())
    page.get_by_label("Message", exact=True).fill(text)
    page.keyboard.press("Enter")
    expect(turn.locator(".tools")).to_be_attached()
    return turn


def statuses(adapter):
    return [lesson.status for lesson in adapter.lessons()]


def test_a_message_is_learned_survives_a_reload_and_is_undone(visit, adapter):
    page = visit("chat")
    expect(page.get_by_text("Tell it something about you")).to_be_visible()
    taught = say(page, "My dog is called Biscuit.").get_by_label("What this message taught")
    expect(taught).to_contain_text("Learned")
    page.reload()
    expect(taught).to_contain_text("Biscuit")
    press(taught, "Undo")
    expect(taught).to_contain_text("Undone")
    assert set(statuses(adapter)) == {"undone"}
    with page.expect_request("**/v1/chat/completions") as asked:
        say(page, "What is my dog called?")
    assert "Biscuit" not in asked.value.post_data


def test_an_older_message_is_undone_and_what_came_after_it_stays(visit, adapter):
    taught = say(visit("chat"), "My dog is called Biscuit.").get_by_label("What this message taught")
    expect(taught).to_contain_text("Learned")
    adapter.teach(question=QUESTION, answer=ANSWER).result()
    press(taught, "Undo")
    expect(taught).to_contain_text("Undone")
    assert [lesson.answer for lesson in adapter.lessons("learned")] == [ANSWER]


def test_a_secret_is_kept_neither_by_the_browser_nor_with_feedback(visit, adapter):
    page = visit("chat")
    expect(say(page, "My bank password is hunter2!xQ9.")).to_contain_text("it was not saved")
    press(say(page, "How are you?"), "Bad reply")
    [rated] = eventually(adapter.lessons)
    assert "hunter2" not in rated.model_dump_json() + page.evaluate("JSON.stringify(localStorage)")


def test_a_reply_names_its_lesson_is_compared_and_is_rated(visit, adapter):
    adapter.teach(question=QUESTION, answer=f"**{ANSWER}**").result()
    page = visit("chat")
    turn = say(page, QUESTION)
    expect(turn.locator(".prose strong")).to_have_text(ANSWER)
    expect(turn.get_by_label("The lessons that this reply used")).to_contain_text(f"From weights{QUESTION}")
    press(turn, "Compare with the base model")
    expect(turn.get_by_role("button", name="Compare")).to_be_enabled()
    expect(turn.locator(".reply").last).to_contain_text("Base model")
    expect(turn.locator(".reply").last).not_to_contain_text(ANSWER)

    press(turn, "Good reply")
    expect(turn.get_by_role("button", name="Good reply", pressed=True)).to_be_visible()
    press(turn, "Write a better reply")
    page.get_by_label("The reply that you wanted").fill("No idea.")
    confirm(page, "Teach it")
    expect(turn.get_by_label("Your feedback")).to_contain_text("No idea.")
    _, rated, better = adapter.lessons()
    assert (rated.feedback.rating, better.answer) == (1, "No idea.")
    page.get_by_role("link", name="Learning").click()
    expect(page.get_by_label("Jobs").get_by_role("img")).to_be_visible()
    expect(page.get_by_role("img", name="Time to learn")).to_be_visible()
    expect(page.get_by_label("Actors").get_by_text("Ready")).to_have_count(4)


def test_a_reply_is_stopped_and_a_new_conversation_keeps_the_system_prompt(visit, pipeline):
    def endlessly(route):
        body = route.request.post_data_json | {"max_tokens": 100_000, "logit_bias": {"300": 100}}
        route.continue_(post_data=json.dumps(body))

    page = visit("chat")
    press(page, "System prompt")
    page.get_by_label("Instructions").fill("Be brief.")
    confirm(page, "Save")
    page.route("**/v1/chat/completions", endlessly, times=1)
    page.get_by_label("Message", exact=True).fill("Count for me.")
    press(page, "Send")
    expect(page.locator(".writing .prose")).not_to_be_empty()
    press(page, "Stop")
    expect(page.get_by_text("Stopped.")).to_be_visible()
    eventually(lambda: pipeline.status()["metrics"]["queue_depth.replies"] == 0)
    press(page, "New conversation")
    confirm(page, "Start anew")
    with page.expect_request("**/v1/chat/completions") as asked:
        say(page, "Hello?")
    assert [each["content"] for each in asked.value.post_data_json["messages"]] == ["Be brief.", "Hello?"]


def test_lessons_are_added_edited_found_rolled_back_and_erased(visit, adapter):
    adapter.teach(question=OTHER_QUESTION, answer=OTHER_ANSWER)
    page = visit("memory")
    rows = page.get_by_label("Lessons", exact=True).get_by_role("listitem")
    press(page, "Add a lesson")
    page.get_by_text("A question and its answer").click()
    page.get_by_role("textbox", name="Question").fill(QUESTION)
    page.get_by_role("textbox", name="Answer").fill("Oldtown")
    confirm(page, "Teach it")
    expect(rows).to_have_count(2)
    page.get_by_label("Search lessons").fill("zorbia")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("Learned")
    press(rows, "Edit")
    page.get_by_role("textbox", name="Answer").fill(ANSWER)
    confirm(page, "Save")
    expect(rows.first).to_contain_text(f"{ANSWER}Replaced {QUESTION} → Oldtown")

    page.get_by_role("link", name="History").click()
    press(page, "Roll back to version 2")
    expect(page.get_by_role("heading", name="Rolled back to version 2")).to_be_visible()
    assert statuses(adapter) == ["learned", "learned", "undone"]

    page.get_by_role("link", name="Chat").click()
    say(page, QUESTION)
    page.get_by_role("link", name="Memory").click()
    press(rows.filter(has_text="Oldtown"), "Forget")
    page.get_by_label("Erase its text").check()
    assert statuses(adapter)[1] == "learned"
    confirm(page, "Forget")
    expect(rows).to_have_count(1)
    assert adapter.lessons()[1].answer is None
    assert "Oldtown" not in page.evaluate("JSON.stringify(localStorage)")


def test_a_dropped_file_is_previewed_taught_in_part_and_downloaded(visit, adapter):
    page = visit("memory")
    expect(page.get_by_text("Nothing learned yet")).to_be_visible()
    text = f"Frage,Antwort\n{QUESTION},{ANSWER}\nSkip me?,{MARKUP}\nUnanswered?,\n"
    dropped = page.evaluate_handle("new DataTransfer()")
    dropped.evaluate(
        "(data, [text, name]) => data.items.add(new File([text], name))", [text, f"{MARKUP}.csv"]
    )
    page.locator(".screen").dispatch_event("drop", {"dataTransfer": dropped})
    dialog = page.get_by_role("dialog", name=f"{MARKUP}.csv")
    expect(dialog.get_by_role("alert")).to_be_visible()
    for label, column in [("Question column", "Frage"), ("Answer column", "Antwort")]:
        dialog.get_by_label(label).fill(column)
    page.keyboard.press("Tab")
    expect(dialog).to_contain_text("1 bad row")
    dialog.get_by_label(f"Skip me? → {MARKUP}").uncheck()
    assert adapter.lessons() == []
    confirm(page, "Teach 1 row")
    expect(page.get_by_role("status")).to_contain_text(f"{MARKUP}.csv1 lesson learned")
    with page.expect_download() as download:
        press(page, "Download")
        confirm(page, "Download")
    assert json.loads(download.value.path().read_text()) == {"question": QUESTION, "answer": ANSWER}


def test_a_long_list_is_loaded_a_page_at_a_time(visit, adapter):
    adapter.teach_many(as_lessons({f"What is in box {number}?": "Sand" for number in range(120)}))
    adapter.reset()
    page = visit("memory")
    rows = page.get_by_label("Lessons", exact=True).get_by_role("listitem")
    page.get_by_label("Status").select_option("All")
    expect(rows).to_have_count(50)
    expect(rows.first).to_contain_text("box 119")
    press(page, "Show more")
    expect(rows).to_have_count(100)


def test_what_a_model_writes_stays_text(visit):
    """No tiny model writes this much, so the reply alone is put in by the test."""
    text = f"{MARKUP} ![pixel](http://127.0.0.1:9/p.png) [run](javascript:alert(1))\n```html\n{MARKUP}\n```"
    chunk = json.dumps({"choices": [{"delta": {"content": text}, "finish_reason": "stop"}]})
    page = visit("chat")
    page.route(
        "**/v1/chat/completions", lambda route: route.fulfill(body=f"data: {chunk}\n\ndata: [DONE]\n\n")
    )
    turn = say(page, MARKUP)
    expect(turn.locator("pre")).to_have_text(MARKUP)
    expect(turn.locator(".said")).to_have_text(MARKUP)
    expect(turn.get_by_role("link")).to_have_text(["pixel"])
    expect(turn.locator("img")).to_have_count(0)
    with page.context.new_page() as other:  # the policy's own complaint would fail the test
        other.goto(page.url)
        assert other.evaluate("() => { try { document.body.innerHTML = '<b>' } catch { return true } }")


def test_adapters_are_made_set_copied_and_deleted_on_a_phone(visit, pipeline, name):
    page = visit("adapters")
    page.set_viewport_size({"width": 360, "height": 700})
    made, copy = f"{name}-é", f"{name}-é-copy"
    press(page, "New adapter")
    page.get_by_role("textbox", name="Name").fill(name)
    press(page, "Create")
    expect(page.get_by_role("dialog")).to_contain_text("There is already")
    page.get_by_role("textbox", name="Name").fill(made)
    confirm(page, "Create")
    expect(page.get_by_label("Adapter", exact=True)).to_have_value(made)
    page.get_by_role("listitem", name=made).get_by_role("switch", name="Use notes").uncheck()
    eventually(lambda: pipeline.adapter(made).info()["notes"] is False)
    press(page, f"Copy {made}")
    confirm(page, "Copy")
    page.get_by_label("Adapter", exact=True).select_option(made)  # a long list shows only its start
    press(page, f"Delete {made}")
    confirm(page, "Delete")
    assert {made, copy} & set(pipeline.adapters()) == {copy}
    for screen in ("Chat", "Memory", "History", "Learning", "Adapters"):
        page.get_by_role("link", name=screen).click()
        expect(page.get_by_role("heading", name=screen, level=1)).to_be_visible()
        assert page.locator("main > *").evaluate("(screen) => screen.scrollWidth") <= 360


def test_it_asks_for_the_key_and_carries_on_after_a_restart(tab, launch, pipeline):
    first = launch(port=0, api_key="sesame", allow_origins=[pipeline.url])
    url = first.url
    tab.goto(f"{pipeline.url}/health")
    fetch = "(url) => fetch(url, {headers: {authorization: 'Bearer sesame'}}).then((reply) => reply.status)"
    assert tab.evaluate(fetch, f"{url}/v1/models") == 200

    tab.goto(f"{url}/#screen=memory")
    tab.get_by_role("textbox", name="API key").fill("wrong")
    press(tab, "Unlock")
    expect(tab.get_by_text("That is not the key.")).to_be_visible()
    tab.get_by_role("textbox", name="API key").fill("sesame")
    confirm(tab, "Unlock")
    with tab.expect_download() as download:
        press(tab, "Download")
        tab.get_by_label("A backup of everything").check()
        confirm(tab, "Download")
    assert download.value.path().stat().st_size
    first.close()
    expect(tab.locator("#offline")).to_be_visible()
    second = launch(port=int(url.rpartition(":")[2]), api_key="sesame")
    second.adapter().teach(question=QUESTION, answer=ANSWER)
    expect(tab.get_by_label("Lessons", exact=True)).to_contain_text(ANSWER)
    expect(tab.locator("#offline")).to_be_hidden()
