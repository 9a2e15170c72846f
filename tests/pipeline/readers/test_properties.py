import csv
import io

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterturn.pipeline.readers import read
from afterturn.pipeline.readers.records import clean
from afterturn.pipeline.readers.sniffing import FORMATS
from afterturn.schemas.api import LessonBody
from afterturn.schemas.errors import InvalidInput

texts = st.text(st.sampled_from("aZ09 ,;|\t\n\"'\\/{}[]:#*`?é東😀\u2028"), min_size=1).map(clean).filter(bool)
pairs = st.lists(st.tuples(texts, texts), min_size=1, max_size=6)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
line_ends = st.sampled_from(["\n", "\r\n"])
KEYS = [
    "question",
    "answer",
    "text",
    "messages",
    "role",
    "content",
    "prompt",
    "completion",
    "keywords",
    "system",
]
PIECES = [*KEYS, *'{}[]",:;|\t\n\n #-?1\0\x1fé', "Q: ", "A: ", "```", "---", "//", "sep=", "<!--", "user"]
PIECES += ["**", "~~", "> ", "- ", "1. ", "    ", "<p>", "<table><tr><td>", "[a](#b)", "![a](b)", "|-|-|\n"]
values = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.sampled_from(["", " ", "\x1f", "user", "assistant", "Q:\nA:"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "lessons"


def pairs_in(path, data):
    path.write_bytes(data)
    found = read(path)
    assert found.problems == []
    return [tuple(row.lesson.values()) for row in found.rows]


@given(
    pairs, st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), encodings, line_ends
)
def test_any_table_comes_back(path, rows, separator, quoting, encoding, line_end):
    writer = csv.writer(saved := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerows([("question", "answer"), *rows])
    assert pairs_in(path, saved.getvalue().replace("\n", line_end).encode(encoding)) == rows


@given(pairs, st.sampled_from(["lines", "compact", "indented"]), encodings, line_ends)
def test_any_json_comes_back(path, rows, style, encoding, line_end):
    records = [{"question": question, "answer": answer} for question, answer in rows]
    data = orjson.dumps(records, option=orjson.OPT_INDENT_2 if style == "indented" else None)
    data = b"\n".join(map(orjson.dumps, records)) if style == "lines" else data
    assert pairs_in(path, data.decode().replace("\n", line_end).encode(encoding)) == rows


@settings(max_examples=400)
@given(
    st.binary()
    | st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode)
    | values.map(orjson.dumps),
    st.sampled_from([None, None, None, *FORMATS]),
    st.booleans(),
)
def test_any_file_gives_valid_lessons_or_a_clear_error(path, data, format, header):
    path.write_bytes(data)
    try:
        found = read(path, format=format, header=header)
    except InvalidInput as error:
        assert str(error).startswith(f"{path}: ")
    else:
        assert found.rows or found.problems
        assert all(LessonBody(**orjson.loads(orjson.dumps(row.lesson))) for row in found.rows)


@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from(
            ["# {}", "**{}**", "{}.", "{}:\n- x", "- {}", "  - {}", "1. {}", "> {}.", "{}?\nYes."]
        ),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from(["\n", "\n\n"]),
)
def test_no_word_of_a_document_is_lost(path, shapes, between):
    """But for those of a heading with nothing under it."""
    lines = [shape.format(f"word{number}") for number, shape in enumerate(shapes)]
    path.write_text(between.join([*lines, "\nThe end."]))
    taught = str([row.lesson for row in read(path, format="text").rows])
    for number, shape in enumerate(shapes):
        assert shape[0] in "#*" or f"word{number}" in taught
