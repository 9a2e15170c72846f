"""How quickly the web page's memory screen opens and searches, in a small memory and a large one.

python -m tests.tiny llama /tmp/tiny && PYTHONPATH=. python benchmarks/page.py --model /tmp/tiny

The lessons are taught and at once undone, so that nothing trains meanwhile. The screen lists them all.
"""

from argparse import Namespace
from statistics import median

from common import Report, launched, parser
from playwright.sync_api import Page

from afterturn.pipeline import Pipeline
from tests.browser import chromium

# Sets a control, and gives the milliseconds until the list's first row holds a text.
UNTIL_SHOWN = """async ([label, value, text]) => {
  const control = document.querySelector(`[aria-label="${label}"]`), start = performance.now();
  control.value = value;
  for (const type of ["input", "change"]) control.dispatchEvent(new Event(type));
  const shown = () => document.querySelector(".lesson")?.textContent.includes(text);
  while (!shown()) await new Promise(requestAnimationFrame);
  return performance.now() - start;
}"""


def timed(page: Page, label: str, value: str, box: int) -> float:
    page.wait_for_timeout(500)  # the page pauses between loads
    return page.evaluate(UNTIL_SHOWN, [label, value, f"box {box:05}"])


def memory(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    with chromium() as browser:
        page = browser.new_page()
        for size in (100, args.lessons):
            adapter = pipeline.adapter(f"of-{size}")
            adapter.teach_many({"question": f"What is in box {n:05}?", "answer": "Sand"} for n in range(size))
            adapter.reset()
            listing, searching = [], []
            for box in range(10, 60, 10):
                page.goto("about:blank")
                page.goto(f"{pipeline.url}/#screen=memory&adapter={adapter.name}")
                page.get_by_text("No lessons match").wait_for()
                listing.append(timed(page, "Status", "All", size - 1))
                searching.append(timed(page, "Search lessons", f"box {box:05}", box))
            report.add(f"{size} lessons: ms to list, median of 5", median(listing))
            report.add(f"{size} lessons: ms to search, median of 5", median(searching))


if __name__ == "__main__":
    options = parser(__doc__, {"memory": memory})
    options.add_argument("--lessons", type=int, default=10_000)
    arguments = options.parse_args()
    figures = Report(arguments)
    with launched(arguments, port=0) as running:
        memory(running, arguments, figures)
    figures.finish()
