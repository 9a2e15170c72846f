"""A message's sentences, without what its markup shows to be somebody else's."""

import re
from itertools import accumulate, pairwise

import sentencex

from afterturn.pipeline.text.languages import language_of
from afterturn.pipeline.text.words import TABLES, keys

# Stands for what was taken out, so that the classifier knows that there was something.
PASTED = "```\n"

_FENCED = re.compile(r"(```|~~~|\"\"\").*?(?:\1|\Z)", re.DOTALL)
_TAG = re.compile(r"<(/?)([A-Za-z][\w:-]{0,40})(?:\s[^<>]{0,400})?>")
_QUOTED_LINES = re.compile(r"^(?:>.*\n?)+", re.MULTILINE)
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
# The roles of chat protocols, as front ends write them when they quote a conversation.
_ROLE = r"""(?:^|>|\\n)[ \t#*|\[<]{0,6}(?:%s)[*|\]]{0,3}[:>]|"role":\s*"(?:%s)\""""
_USER = re.compile(_ROLE % (("user|human",) * 2), re.IGNORECASE | re.MULTILINE)
_ASSISTANT = re.compile(_ROLE % (("assistant|ai|bot|model",) * 2), re.IGNORECASE | re.MULTILINE)
_TITLE = re.compile(rf"\b(?:{'|'.join(TABLES['titles'].split())})\. $")
_BULLET = re.compile(r"^[-*•]\s+")
# Up to five words, which are no question, no lead-in and not one of several sentences.
_ITEM = re.compile(r"(?!.*(?:```|: |[:?!]$|\.\n))\S{1,60}(?: \S{1,60}){0,4}\n?")
_MOST_ITEMS = 12


def split_sentences(text: str) -> list[str]:
    """A sentence that ends its line keeps the newline."""
    sentences: list[str] = []
    for line in filter(None, map(str.strip, text.splitlines())):
        pieces = [""]
        for piece in _segments(line):
            # A stop with no space after it is inside an address, a key or a version.
            end = pieces[-1][-8:]
            if not end or (end[-1].isascii() and not end[-1].isspace()) or _TITLE.search(end):
                pieces[-1] += piece
            else:
                pieces.append(piece)
        *first, last = [piece.strip() for piece in pieces if piece.strip()] or [line]
        sentences += [*first, last + "\n"]
    return [*sentences[:-1], sentences[-1].rstrip()] if sentences else []


def own_sentences(text: str) -> list[str]:
    """Code, tagged passages, quoted lines and JSON each become `PASTED`."""
    if _JSON.match(text) or quotes_a_chat(text):
        return [PASTED]
    text = _QUOTED_LINES.sub(PASTED, _without_tagged(_FENCED.sub("\n" + PASTED, text)))
    return _with_lists_joined([_BULLET.sub("", each) for each in split_sentences(text)])


def quotes_a_chat(text: str) -> bool:
    """As a front end's hidden request for a title, tags or follow-ups does."""
    return bool(_USER.search(text) and (_ASSISTANT.search(text) or "<chat_history>" in text))


def _with_lists_joined(sentences: list[str]) -> list[str]:
    """ "My allergies:" says nothing without the short lines under it, nor they without it."""
    joined, items = list[str](), None
    for each in sentences:
        if items is not None and items < _MOST_ITEMS and _is_item(each):
            joined[-1] = f"{joined[-1].rstrip().rstrip(',')}{',' * bool(items)} {each}"
            items = items + 1 if each.endswith("\n") else None
        else:
            joined.append(each)
            items = 0 if each.endswith(":\n") else None
    return joined


def _is_item(line: str) -> bool:
    return bool(_ITEM.fullmatch(line)) and TABLES["second_person"].keys().isdisjoint(keys(line))


def _segments(line: str) -> list[str]:
    """Each language has its own abbreviations ("Dra.", "3. März"), so a cut must hold in the line's too."""
    pieces: list[str] = sentencex.segment("en", line)
    if len(pieces) < 2 or (language := language_of(line)) == "en":
        return pieces
    cuts = set(accumulate(map(len, pieces))) & set(accumulate(map(len, sentencex.segment(language, line))))
    return [line[start:end] for start, end in pairwise(sorted({0, len(line), *cuts}))]


def _without_tagged(text: str) -> str:
    tags, kept, position = list(_TAG.finditer(text)), [], 0
    ends = {tag[2]: tag.end() for tag in tags if tag[1]}
    for tag in tags:
        if not tag[1] and tag.start() >= position and ends.get(tag[2], 0) > tag.end():
            kept += [text[position : tag.start()], "\n", PASTED]
            position = ends[tag[2]]
    return "".join([*kept, text[position:]])
