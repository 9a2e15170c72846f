import gzip
import io
import random
import re
import unicodedata

import pytest

from afterturn.pipeline.readers import read, source
from afterturn.schemas.errors import InvalidInput, TooLarge

PAIRS = [("Where is Zoë's café?", "Rua São João"), ("What does it cost?", "1.50")]
FILES = {
    "csv": "question,answer\n" + "".join(f"{q},{a}\n" for q, a in PAIRS),
    "tsv": "question\tanswer\n" + "".join(f"{q}\t{a}\n" for q, a in PAIRS),
    "jsonl": "".join(f'{{"question": "{q}", "answer": "{a}"}}\n' for q, a in PAIRS),
    "json": "[\n" + ",\n".join(f'{{"question": "{q}",\n"answer": "{a}"}}' for q, a in PAIRS) + "\n]",
    "txt": "".join(f"Q: {q}\nA: {a}\n\n" for q, a in PAIRS),
}
SAVED = {
    **{
        encoding: lambda text, encoding=encoding: text.encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
    },
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "no-break": lambda text: text.replace("Rua ", "Rua\xa0"),
    "fenced": lambda text: f"```text\n{text}\n```\n",
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("kind", FILES)
def test_a_file_gives_the_same_lessons_however_it_was_saved(lessons, kind, way):
    assert lessons(SAVED[way](FILES[kind]), f"a.{kind}") == PAIRS


@pytest.mark.parametrize("kind", FILES)
def test_content_counts_for_more_than_the_extension(lessons, kind):
    for name in ("a", "a.xlsx", "a.md", *(f"a.{other}" for other in FILES)):
        assert lessons(FILES[kind], name) == PAIRS


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FILES["tsv"].encode("utf-16"))))
    assert [tuple(row.lesson.values()) for row in read("-").rows] == PAIRS


@pytest.mark.parametrize(
    ("answer", "encoding"),
    [
        ("Москва", "cp1251"),
        ("東京タワー", "shift_jis"),
        ("£5", "cp1252"),
        ("Łódź, ulica Świętokrzyska", "cp1250"),
    ],
)
def test_a_guessed_encoding_is_named(reading, answer, encoding):
    found = reading(data := f"Q: Where?\nA: {answer}".encode(encoding))
    assert found.rows[0].lesson["answer"] == answer
    assert data.decode(re.search(r"read as (\S+)\. --encoding", found.notes[0])[1]).endswith(answer)
    assert reading(data, encoding=encoding).notes == reading(f"Q: Where?\nA: {answer}").notes == []


def test_the_users_encoding_overrides_the_guess(lessons):
    assert lessons("Q: Where?\nA: café".encode("mac_roman"), encoding="mac_roman") == [("Where?", "café")]


def test_the_whole_file_decides_its_encoding(lessons):
    assert lessons(f"Q: {'x' * 300_000}\nA: Zoë", max_characters=10**6)[0][1] == "Zoë"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "empty"),
        (b"\xef\xbb\xbf \r\n", {}, "empty"),
        (b"question,answer\n", {}, "no lessons"),
        (b"[]", {}, "no lessons"),
        (random.Random(0).randbytes(2000), {}, "binary"),
        (gzip.compress(b"text"), {}, "compressed"),
        (b"%PDF-1.7", {}, "PDF"),
        (b"\xd0\xcf\x11\xe0rest", {}, "save it as xlsx"),
        (b"<?xml version='1.0'?><a/>", {}, "XML"),
        ("Hello\ncafé".encode("cp1252"), {"encoding": "utf-8"}, "line 2 is not utf-8"),
        (b"Text.", {"encoding": "klingon"}, "no text encoding"),
        (b"Text.", {"format": "parquet"}, "no format 'parquet'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(reading, content, options, message):
    with pytest.raises(InvalidInput, match=message):
        reading(content, **options)


def test_a_folder_a_missing_file_and_a_huge_one(tmp_path):
    with pytest.raises(InvalidInput, match="folder"):
        read(tmp_path)
    with pytest.raises(InvalidInput, match=r"gone\.csv: there is no such file"):
        read(tmp_path / "gone.csv")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(source.MAX_MEGABYTES * 2**20 + 1)
    with pytest.raises(TooLarge, match="256 MB"):
        read(tmp_path / "huge")
