"""CommonMark with tables, and the lines that people also type: `Q:` labels, banners and bold headings."""

import functools
import re
from collections.abc import Callable

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block, reference

MAX_NESTING = 100

LABEL = re.compile(
    r"(?P<bold>\*\*|__)?(?P<name>q|question|a|answer|keywords|category|rephrase)(?: ?\d{1,6})?"
    r"(?P<early>\*\*|__)? ?[:\uff1a](?P<late>\*\*|__)?(?P<text>.*)",
    re.IGNORECASE,
)
_BANNER = re.compile(r"([-=*_#])(?: ?\1){2,}+")
_BOLD = re.compile(r"\*\*(?P<text>[^*]{1,200})(?<![.!])\*\*:?")
_LINE_START = r"^[ \t>#*_+•\d.)-]*+"
_QUESTION, _ANSWER = (
    re.compile(rf"{_LINE_START}(?:{names})(?: ?\d+)?[*_ ]*+[:\uff1a]", re.IGNORECASE | re.MULTILINE)
    for names in ("q|question", "a|answer")
)
_ASKING_HEADING = re.compile(r"^#.*[?\uff1f]", re.MULTILINE)
_INTERRUPTS = ["paragraph", "reference", "blockquote"]

Rule = Callable[[StateBlock, int, int, bool], bool]


def has_question_labels(text: str) -> bool:
    return bool(_QUESTION.search(text) and _ANSWER.search(text))


def parser_for(text: str, html: bool) -> MarkdownIt:
    """`Category:` and the like are labels only in a text that has questions."""
    labels = any(pattern.search(text) for pattern in (_QUESTION, _ANSWER, _ASKING_HEADING))
    return _parser(labels, html, has_question_labels(text))


@functools.cache
def _parser(labels: bool, html: bool, pairs: bool) -> MarkdownIt:
    options = {"html": html, "maxNesting": MAX_NESTING, "inline_definitions": True}
    # Inline text is parsed on demand: labelled answers need none of it.
    parser = MarkdownIt("commonmark", options).enable(["table", "strikethrough"]).disable("inline")
    rules = parser.block.ruler
    if labels:
        rules.before("table", "label", _line_rule("label", LABEL), {"alt": _INTERRUPTS})
    rules.before("code", "banner", _line_rule("hr", _BANNER), {"alt": _INTERRUPTS})
    rules.before("lheading", "bold", _line_rule("bold", _BOLD), {"alt": _INTERRUPTS})
    rules.at("reference", reference, {"alt": ["paragraph"]})
    if pairs:  # an HTML block runs to the next blank line, and would swallow the labels on the way
        rules.at("html_block", _comment, {"alt": _INTERRUPTS})
    return parser


def _line_rule(name: str, pattern: re.Pattern[str]) -> Rule:
    def rule(state: StateBlock, line: int, end: int, silent: bool) -> bool:
        found = pattern.fullmatch(text := _line(state, line))
        if found and not silent:
            token = state.push(name, "", 0)
            token.content, token.map, state.line = text, [line, line + 1], line + 1
        return bool(found)

    return rule


def _comment(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    return _line(state, line).startswith("<!--") and html_block(state, line, end, silent)


def _line(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].rstrip()
