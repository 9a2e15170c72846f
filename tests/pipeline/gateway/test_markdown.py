"""What the page is given to draw."""

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterturn.pipeline.gateway.markdown import parse


def elements(nodes):
    for node in nodes:
        if isinstance(node, list):
            yield node
            yield from elements(node[2:])


def text_of(nodes):
    return "".join(node if isinstance(node, str) else text_of(node[2:]) for node in nodes)


def test_lists_tables_and_links_keep_their_shape():
    assert parse("3. **a**\n4. [`b`](https://b.example)") == [
        [
            *("ol", {"start": 3}),
            ["li", {}, ["strong", {}, "a"]],
            ["li", {}, ["a", {"href": "https://b.example"}, ["code", {}, "b"]]],
        ]
    ]
    assert ["td", {"class": "right"}, "2"] in elements(parse("| a | b |\n|---|--:|\n| 1 | 2 |"))


@pytest.mark.parametrize("language", ["python", "console", "no-such-language", ""])
def test_code_is_kept_to_the_letter_even_while_its_fence_is_open(language):
    code = "\ndef f():\n\treturn '<b>'  # é"
    [block] = parse(f"```{language}\n{code}")
    assert text_of([block]) == code
    assert (["span", {"class": "keyword"}, "def"] in block) == (language == "python")


def test_html_stays_text_and_an_image_is_only_a_link():
    assert parse("<img src=x onerror=f()>") == [["p", {}, "<img src=x onerror=f()>"]]
    assert parse("![a](http://a.example/i)") == [["p", {}, ["a", {"href": "http://a.example/i"}, "a"]]]


def test_text_that_nests_without_end_is_given_as_it_is():
    text = "*a " * 400 + "b" + " c*" * 400
    assert orjson.loads(orjson.dumps(parse(text))) == [["p", {}, text]]


PIECES = [
    "[a](",
    "![a](",
    ")",
    "<",
    ">",
    "javascript:f",
    "data:image/png;,",
    "/reset",
    "//a",
    "http://a",
    "\n",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_links_lead_only_to_the_web(text):
    for tag, attributes, *_ in elements(parse(text)):
        assert tag != "img" and attributes.get("href", "http://").startswith("http://")
