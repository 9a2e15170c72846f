"""HTML as Markdown, less the page's furniture."""

import copy
import itertools
import warnings

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from afterturn.schemas.errors import TooLarge

_FURNITURE = (
    "head, script, style, template, noscript, nav, footer, button, select, svg, img, iframe, video, audio, "
    "[hidden], [aria-hidden=true], [role=navigation], a.headerlink"
)
_MOST_SPANNED = 50


def markdown_of_html(html: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):  # that the text looks like a URL, or like XML
            page = BeautifulSoup(html, "html.parser")
        _tidy(page)
        converter = MarkdownConverter(
            bullets="-", escape_misc=True, heading_style="atx", wrap=True, wrap_width=None
        )
        return str(converter.convert_soup(page.main or page))
    except RecursionError:
        raise TooLarge("its HTML is nested too deeply") from None


def _tidy(page: BeautifulSoup) -> None:
    if page.title and not page.h1:
        title = page.title.extract()
        title.name = "h1"
        (page.main or page.body or page).insert(0, title)
    for tag in page.select(_FURNITURE):
        tag.extract()
    for link in page.select(":is(h1, h2, h3, h4, h5, h6) a"):
        link.unwrap()
    for tag in page.select("summary, dt"):  # each heads what follows it
        tag.name = "h6"
    for tag in page.select("dd"):
        tag.name = "div"
    for tag in page.select("dl"):
        tag.append(page.new_tag("hr"))
    for table in page.select("table"):
        if table.select_one("table, h1, h2, h3"):  # it lays out the page, and holds no data
            for tag in [
                table,
                *(each for each in table.select("tr, td, th") if each.find_parent("table") is table),
            ]:
                tag.name = "div"
        else:
            _square(table)


def _square(table: Tag) -> None:
    """Repeats a merged cell wherever it reaches, so that each value stays in its column."""
    rows = table.select("tr")
    for cell in table.select("[colspan]"):
        for _ in range(_span(cell, "colspan") - 1):
            cell.insert_after(copy.copy(cell))
    for row, below in itertools.pairwise(rows):
        for column, cell in enumerate(row.select("td, th")):
            if (span := _span(cell, "rowspan")) > 1:
                twin = copy.copy(cell)
                twin["rowspan"] = str(span - 1)
                after = below.select("td, th")[column : column + 1]
                after[0].insert_before(twin) if after else below.append(twin)
    top = rows[0].select("td") if rows else []
    if all((bold := cell.select_one("b, strong")) and bold.text == cell.text.strip() for cell in top):
        for cell in top:
            cell.name = "th"


def _span(cell: Tag, name: str) -> int:
    value = str(cell.attrs.pop(name, ""))
    return min(int(value), _MOST_SPANNED) if value.isdecimal() and len(value) < 9 else 1
