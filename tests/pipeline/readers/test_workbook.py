import datetime
import io
import zipfile

import openpyxl
import pytest

from afterturn.pipeline.readers import source, workbook
from afterturn.schemas.errors import InvalidInput, TooLarge

TABLE = [["Question", "Answer"], ["Who?", "Ana"]]
DAY = datetime.datetime(2024, 3, 5, 14, 7)


def xlsx(code=None, **sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    if code:
        sheet["B2"].number_format = code
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (6543.0, "General", "6543"),
        (0, "General", "0"),
        (0.1 + 0.2, "General", "0.3"),
        (True, "General", "TRUE"),
        (7, "000", "007"),
        (1.5, "0.00", "1.50"),
        (2.675, "0.00", "2.68"),
        (-1234.5, "#,##0.00_);[Red](#,##0.00)", "(1,234.50)"),
        (1234.5, '"$"#,##0.00', "$1,234.50"),
        (-3, "0.00\\ [$€-407]", "-3.00 €"),
        (0.125, "0.0%", "12.5%"),
        (12345, "0.00E+00", "1.23E+04"),
        (1.75, "# ?/?", "1 3/4"),
        (5550100, "000\\-0000", "555-0100"),
        (DAY, "mm-dd-yy", "2024-03-05"),
        (DAY, "dd/mm/yyyy", "05/03/2024"),
        (DAY, "[$-409]mmmm\\ d\\,\\ yyyy;@", "March 5, 2024"),
        (DAY.time(), "h:mm AM/PM", "2:07 PM"),
        (datetime.timedelta(hours=26, minutes=5), "[h]:mm:ss", "26:05:00"),
        ("two_x000D_\nlines", "@", "two\nlines"),
    ],
)
def test_a_cell_is_read_as_it_is_shown(lessons, value, code, text):
    assert lessons(xlsx(code, Facts=[TABLE[0], ["What?", value]])) == [("What?", text)]


def test_the_table_is_found_under_a_title_on_a_later_sheet(reading):
    rows = [["My facts"], [], *([None, *row] for row in TABLE), [], [None, "What?", "#N/A"]]
    found = reading(xlsx(Notes=[["Read me"]], Facts=rows), "a.csv")
    assert [(row.where, row.lesson["answer"]) for row in found.rows] == [("row 4", "Ana")]
    assert list(map(str, found.problems)) == ["row 6: 'answer' holds the spreadsheet error #N/A"]


def test_two_likely_sheets_need_a_choice(lessons):
    data = xlsx(Old=TABLE, New=[TABLE[0], ["Who?", "Bo"]])
    with pytest.raises(InvalidInput, match=r"'Old', 'New'.*--sheet"):
        lessons(data)
    with pytest.raises(InvalidInput, match="no sheet 'x'"):
        lessons(data, sheet="x")
    assert lessons(data, sheet="new") == [("Who?", "Bo")]


def test_damaged_and_other_archives(reading):
    with pytest.raises(InvalidInput, match="damaged"):
        reading(xlsx(Facts=TABLE)[:900])
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("content.xml", "<a/>")
    with pytest.raises(InvalidInput, match="no xlsx workbook"):
        reading(saved.getvalue())


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [(source, "MAX_UNPACKED_MEGABYTES", "unpacks"), (workbook, "MAX_CELLS", "cells")],
)
def test_expansion_is_limited(reading, monkeypatch, module, limit, message):
    data = xlsx(Facts=[*TABLE, *([str(number), f"{number:32000}"] for number in range(40))])
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(TooLarge, match=message):
        reading(data)
