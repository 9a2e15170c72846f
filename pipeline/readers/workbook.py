"""Excel workbooks."""

import io
import re
import warnings
from typing import Any

from afterturn.pipeline.readers.cells import shown
from afterturn.pipeline.readers.records import CellError, Layout, Recognise, Records, listed
from afterturn.pipeline.readers.tables import HEADER_WITHIN, MAX_CELLS, Cells, find_header, read_table
from afterturn.schemas.errors import InvalidInput, TooLarge

_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-F])_")


def read_workbook(data: bytes, layout: Layout, recognise: Recognise) -> Records:
    import openpyxl  # slow to import, and most files are not workbooks

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions that it drops
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            sheet = _choose(book.worksheets, layout, recognise)
            grid = _grid(sheet)
    except InvalidInput:
        raise
    except Exception as error:  # zipfile, zlib, the XML parser and openpyxl each have errors of their own
        raise InvalidInput(f"it is no xlsx workbook, or a damaged one ({error})") from None
    records = read_table("xlsx", grid, recognise, layout.header)
    if len(book.worksheets) > 1 and layout.sheet is None:
        records.notes.append(f"Only sheet {sheet.title!r} was read. --sheet names another.")
    return records


def _choose(sheets: list[Any], layout: Layout, recognise: Recognise) -> Any:
    if layout.sheet is not None:
        for sheet in sheets:
            if sheet.title.strip().casefold() == layout.sheet.strip().casefold():
                return sheet
        raise InvalidInput(
            f"it has no sheet {layout.sheet!r}, only {listed([each.title for each in sheets])}"
        )
    tops = {sheet: _grid(sheet, HEADER_WITHIN) for sheet in sheets if sheet.sheet_state == "visible"}
    fits = {
        sheet: find_header(top, recognise)[0] if layout.header else 1 for sheet, top in tops.items() if top
    }
    if not fits:
        raise InvalidInput("it has no rows")
    best = [sheet for sheet, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1 and fits[best[0]]:
        raise InvalidInput(
            f"sheets {listed([each.title for each in best])} could each be meant: pass --sheet"
        )
    return best[0]


def _grid(sheet: Any, most: int | None = None) -> list[Cells]:
    sheet.reset_dimensions()  # some programs write a wrong size, which would cut the table short
    grid, cells = [], 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        if (cells := cells + max(len(row), 1)) > MAX_CELLS:
            raise TooLarge(f"sheet {sheet.title!r} has over the limit of {MAX_CELLS:,} cells: split it")
        values = [_text(cell) for cell in row]
        if any(value.strip() for value in values):
            grid.append(Cells(f"row {number}", values))
            if len(grid) == most:
                break
    return grid


def _text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if cell.data_type == "e":
        return CellError(cell.value)
    if isinstance(cell.value, str):
        return _ESCAPED_CONTROL.sub(lambda found: chr(int(found[1], 16)), cell.value)
    return shown(cell.value, cell.number_format)
