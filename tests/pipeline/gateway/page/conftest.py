import pytest
from playwright.sync_api import expect

from tests.browser import chromium, find_chromium

# Only there to end a test that has failed.
MILLISECONDS = 60_000


# Not for the session: while Playwright is open, its loop runs in this thread and `asyncio.run` cannot.
@pytest.fixture(scope="module")
def browser(pipeline):
    if not find_chromium():
        pytest.skip("no Chromium was found: install it, or name one in AFTERTURN_CHROMIUM")
    expect.set_options(timeout=MILLISECONDS)
    with chromium() as running:
        yield running


@pytest.fixture
def tab(browser):
    """A test fails if the page throws, breaks its own policy, or asks anything of another host."""
    faults = []
    with browser.new_context() as context:
        context.set_default_timeout(MILLISECONDS)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda asked: "//127.0.0.1:" in asked.url or faults.append(asked.url))
        yield page
    assert faults == []


@pytest.fixture
def visit(tab, pipeline, adapter):
    """Opens a screen for the test's own adapter."""

    def open_screen(screen):
        adapter.configure(learn_from_turns=None)
        tab.goto(f"{pipeline.url}/#screen={screen}&adapter={adapter.name}")
        expect(tab).to_have_title(f"{screen.title()} · {adapter.name} · afterturn")
        return tab

    return open_screen
