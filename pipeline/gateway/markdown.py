"""Markdown as a tree of elements, never as HTML, so that whoever draws it cannot be handed markup.

A node is a string, or `[tag, attributes, *children]`. HTML in the text stays text, and an image is a link.
"""

import asyncio
from itertools import groupby
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from pydantic import Field
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, String
from pygments.util import ClassNotFound

from afterturn.pipeline.gateway.http import json_response, read
from afterturn.schemas.api import Body

router = APIRouter()

Node = str | list[Any]

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_LINKS = ("http://", "https://", "mailto:")
_COLOURS = {Comment: "comment", Keyword: "keyword", String: "string", Number: "number", Name.Function: "name"}
# Lexers are regular expressions, and some are slow on text that is not their language.
_HIGHLIGHTED_CHARACTERS = 8_000
_DEEPEST = 40


class MarkdownBody(Body):
    text: Annotated[str, Field(max_length=200_000)]


@router.post("/v1/markdown")
async def markdown(request: Request) -> Response:
    body = await read(request, MarkdownBody)
    return json_response({"nodes": await asyncio.to_thread(parse, body.text)})


def parse(text: str) -> list[Node]:
    try:
        return _nodes(SyntaxTreeNode(_PARSER.parse(text)), 0)
    except RecursionError:  # emphasis nests without limit
        return [["p", {}, text]]


def _nodes(node: SyntaxTreeNode, depth: int) -> list[Node]:
    if depth > _DEEPEST:
        raise RecursionError
    children = [each for child in node.children for each in _nodes(child, depth + 1)]
    if node.type in ("root", "inline") or node.hidden:
        return children
    match node.type:
        case "text":
            return [node.content] if node.content else []
        case "softbreak":  # as in every chat, a line's end is meant
            return [["br", {}]]
        case "code_inline":
            return [["code", {}, node.content]]
        case "fence" | "code_block":
            language = next(iter(node.info.split()), "")[:40]
            return [["pre", {"language": language}, *_highlighted(node.content.removesuffix("\n"), language)]]
        case "link" | "image":
            address = str(node.attrs.get("href") or node.attrs.get("src") or "")
            is_safe = address.lower().startswith(_LINKS)
            return [["a", {"href": address}, *(children or [address])]] if is_safe else children
    attributes = {"start": node.attrs["start"]} if "start" in node.attrs else {}
    if "style" in node.attrs:
        attributes["class"] = str(node.attrs["style"]).removeprefix("text-align:")
    return [[node.tag, attributes, *children]]


def _highlighted(code: str, language: str) -> list[Node]:
    if len(code) > _HIGHLIGHTED_CHARACTERS:
        return [code]
    try:
        tokens = get_lexer_by_name(language, stripnl=False, ensurenl=False).get_tokens(code)
    except ClassNotFound:
        return [code]
    runs = groupby(tokens, lambda token: next((_COLOURS[kind] for kind in _COLOURS if token[0] in kind), ""))
    texts = [(colour, "".join(text for _, text in run)) for colour, run in runs]
    if "".join(text for _, text in texts) != code:  # a lexer for consoles drops an unfinished line
        return [code]
    return [["span", {"class": colour}, text] if colour else text for colour, text in texts]
