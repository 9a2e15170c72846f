"""A paragraph's Markdown as a reader sees it: no images, no tags, and nothing that was struck out."""

import re
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

_MARKUP = re.compile(r"[\\`*_~\[<&]")
_TAG = re.compile(r"<(/?)([\w-]+)")
_VOID = ("br", "hr", "img", "input", "source", "wbr")
_STRUCK = ("s", "del", "strike")
_ALERT = re.compile(r"\A\[![A-Z]+\]")
_ABSOLUTE = re.compile(r"https?://|mailto:")


def plain(text: str, parser: MarkdownIt, env: dict[str, Any]) -> str:
    """Its lines keep their places, so one that showed only an image is empty."""
    if not _MARKUP.search(text):
        return text
    text = _ALERT.sub("", text)
    lines = [_Line()]
    tokens: list[Token] = parser.inline.parse(text, parser, env, [])
    closed = set(re.findall(r"</([\w-]+)", text.lower()))
    struck, link, kept = 0, None, []
    for token in tokens:
        line, kind = lines[-1], token.type
        if kind in ("softbreak", "hardbreak"):
            lines.append(_Line())
        elif kind in ("s_open", "s_close"):
            struck += token.nesting
        elif kind == "html_inline" and (tag := _tag(token.content, closed)) is not None:
            struck = max(struck + (tag in _STRUCK) * (-1 if token.content[1] == "/" else 1), 0)
            line.text += " " * (tag == "br")
        elif struck or kind == "image":
            continue
        elif kind == "link_open":
            link = (str(token.attrs["href"]), line, len(line.text))
        elif kind == "link_close" and link:
            target, words = link[0].removeprefix("mailto:"), link[1].text[link[2] :].strip()
            if words and _ABSOLUTE.match(link[0]):
                line.text += "" if words.rstrip("/") in target and "." in words else f" ({target})"
                line.says_something = True
            line.links, link = True, None
        elif kind in ("em_open", "strong_open"):
            # As in 2*3*4 and __init__, which are no emphasis.
            kept.append(token.markup == "__" or (line.text[-1:].isascii() and line.text[-1:].isalnum()))
            line.text += token.markup * kept[-1]
        elif kind in ("em_close", "strong_close"):
            line.text += token.markup * bool(kept and kept.pop())
        else:
            # In typed text, two backslashes are a network path more often than an escape.
            typed = kind == "code_inline" or (token.markup == "\\\\" and parser.options["html"])
            line.text += (
                f"`{token.content}`" if kind == "code_inline" else token.markup if typed else token.content
            )
            line.says_something |= link is None and any(map(str.isalnum, token.content))
    return "\n".join(line.shown() for line in lines)


class _Line:
    def __init__(self) -> None:
        self.text = ""
        self.links = self.says_something = False

    def shown(self) -> str:
        """A line of nothing but links within the site is navigation."""
        return "" if self.links and not self.says_something else re.sub(" +", " ", self.text).strip()


def _tag(html: str, closed: set[str]) -> str | None:
    """Its name, or None for text such as List<String> or <date>, which nothing closes."""
    if not (found := _TAG.match(html)):
        return ""
    name = found[2].lower()
    return name if name in closed or name in _VOID or "=" in html or html.endswith("/>") else None
