"""HTML, Word and PDF teach what the same document does in Markdown. The document is model-written."""

import io
import sys
import zipfile

import pytest

from afterturn.schemas.errors import InvalidInput

LONG = (
    "The gate opens at 06:30 on weekdays and stays open until the last of the",
    "vans is back, which is *usually* by 19:00.",
)
MARKDOWN = f"""# Depot
## Hours
{" ".join(LONG).replace("*", "&ast;")}
## Closing
1. Lock bay <2>.
2. Set the alarm.

| Van | Plate | Driver |
|-|-|-|
| Blue | KX 41 | Zoë |
"""
HTML = f"""<!doctype html><html><head><title>Intranet</title><style>p {{}}</style></head><body>
<nav><a href="https://a.example">Home</a></nav><h1>Depot</h1><img src="logo.png" alt="Logo">
<h2><a href="#hours">Hours</a></h2><p>{LONG[0]}
  {LONG[1]}</p><p hidden>Draft.</p>
<h2>Closing</h2><ol><li>Lock bay &lt;2&gt;.</li><li>Set the alarm.</li></ol>
<table><tr><th>Van</th><th>Plate</th><th>Driver</th></tr>
<tr><td>Blue</td><td>KX 41</td><td>Zoë</td></tr>
</table><footer>All rights reserved.</footer><script>track()</script></body></html>"""
TABLE = [("Van", "Plate", "Driver"), ("Blue", "KX 41", "Zoë")]


def word_file():
    def paragraph(text, style=""):
        return f"<w:p><w:pPr>{style}</w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>"

    title, heading = '<w:pStyle w:val="T"/>', '<w:pStyle w:val="H"/>'
    step = '<w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr>'
    body = [("Depot", title), ("Hours", heading), (" ".join(LONG),), ("Closing", heading)]
    body += [("Lock bay &lt;2&gt;.", step), ("Set the alarm.", step)]
    rows = ("".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) for row in TABLE)
    table = "".join(f"<w:tr>{row}</w:tr>" for row in rows)
    parts = {
        "document": f"<w:body>{''.join(paragraph(*each) for each in body)}<w:tbl>{table}</w:tbl></w:body>",
        "styles": "".join(
            f'<w:style w:type="paragraph" w:styleId="{name[0].upper()}"><w:name w:val="{name}"/></w:style>'
            for name in ("Title", "heading 1")
        ),
        "numbering": '<w:abstractNum w:abstractNumId="1"><w:lvl w:ilvl="0">'
        '<w:numFmt w:val="decimal"/></w:lvl></w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="1"/></w:num>',
    }
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(f"word/{name}.xml", f"<w:{name} {space}>{content}</w:{name}>")
    return saved.getvalue()


def pdf_file(*pages):
    """Each page is a list of drawing commands."""
    font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for page in map("\n".join, pages):
        shape = f"/Parent 2 0 R/MediaBox[0 0 600 800]/Resources<</Font<</F {font}>>>>"
        objects.append(f"<</Type/Page{shape}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(page)}>>\nstream\n{page}\nendstream")
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode("cp1252")


def at(x, y, text, size=11):
    return f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET"


def depot_pdf():
    first = [at(50, 700, "Depot", 22), at(50, 660, "Hours", 15), at(50, 640, LONG[0]), at(50, 626, LONG[1])]
    second = [at(50, 700, "Closing", 15), at(50, 680, "1. Lock bay <2>."), at(50, 666, "2. Set the alarm.")]
    for y, row in zip((600, 580), TABLE, strict=True):
        for x, cell in zip((50, 150, 250), row, strict=True):
            second += [f"{x} {y} 100 20 re S", at(x + 5, y + 6, cell)]
    return pdf_file([*first, at(50, 30, "Page 1 of 2")], [*second, at(50, 30, "Page 2 of 2")])


@pytest.mark.parametrize(
    ("format", "content"),
    [("html", HTML), ("docx", word_file()), ("pdf", depot_pdf())],
    ids=["html", "docx", "pdf"],
)
def test_the_same_lessons_as_in_markdown(reading, lessons, format, content):
    expected = lessons(MARKDOWN)
    assert len(expected) == 4
    assert lessons(content) == lessons(content, f"a.{format}", format=format) == expected
    assert reading(content).format == format


def test_merged_cells_keep_values_in_their_columns(lessons):
    rows = "<tr><th>Van</th><th>Day</th><th>Night</th></tr>"
    rows += "<tr><td>Blue</td><td rowspan=2>Ana</td><td>Bo</td></tr><tr><td>Red</td><td>Cy</td></tr>"
    rows += "<tr><td>Grey</td><td colspan=2>Di</td></tr>"
    drivers = [statement.split()[-1] for (statement,) in lessons(f"<table>{rows}</table>", "a.html")]
    assert drivers == ["Ana", "Bo", "Ana", "Cy", "Di", "Di"]


def test_two_columns_with_no_header_are_names_and_values(lessons):
    table = "<table><tr><td>Owner</td><td>Ana</td></tr><tr><td>Port</td><td>80</td></tr></table>"
    assert lessons(table, "a.html") == [("Owner: Ana",), ("Port: 80",)]


def test_the_columns_of_a_page_are_not_interleaved(lessons):
    left = [at(50, 700, "Ana lives by the river in"), at(50, 686, "Porto, in the north.")]
    right = [at(320, 700, "Bo works at the docks in"), at(320, 686, "Leeds.")]
    expected = [("Ana lives by the river in Porto, in the north.",), ("Bo works at the docks in Leeds.",)]
    assert lessons(pdf_file(left + right)) == expected


def test_a_table_with_no_rules_and_steps_with_no_full_stops(lessons):
    page = [
        at(50, 700, "Closing", 15),
        at(50, 680, "1"),
        at(70, 680, "Lock up."),
        at(50, 666, "2"),
        at(70, 666, "Go."),
    ]
    for y, row in zip((600, 580), TABLE, strict=True):
        page += [at(x, y, cell) for x, cell in zip((50, 150, 250), row, strict=True)]
    expected = ["1. Lock up.\n2. Go.", "Van Blue, Plate: KX 41", "Van Blue, Driver: Zoë"]
    assert lessons(pdf_file(page)) == [(f"Closing:\n{each}",) for each in expected]


def test_a_problem_is_placed_by_its_words(reading):
    assert reading("<html><p>Ana paints.</p><p>Who pays?</p>").problems[0].where == "at 'Who pays?'"


def test_a_scan_is_not_read_as_nothing(reading):
    with pytest.raises(InvalidInput, match="OCR"):
        reading(pdf_file([]))
    assert "page 2" in reading(pdf_file([at(50, 700, "Ana paints.")], [])).notes[0]


@pytest.mark.parametrize(
    ("module", "content"), [("mammoth", word_file()), ("pdfplumber", depot_pdf())], ids=["docx", "pdf"]
)
def test_a_cut_file_or_a_missing_library_says_so(reading, monkeypatch, module, content):
    with pytest.raises(InvalidInput, match="damaged"):
        reading(content[:100])
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InvalidInput, match=r"afterturn\[documents\]"):
        reading(content)
