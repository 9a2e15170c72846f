"""Files as people save them. `read_records` gives plain records, and `read` makes lessons of them."""

from afterturn.pipeline.readers.lessons import Reading, Row, read
from afterturn.pipeline.readers.records import Entry, Layout, Problem, Records, field_name
from afterturn.pipeline.readers.shapes import Columns
from afterturn.pipeline.readers.sniffing import read_records

__all__ = [
    "Columns",
    "Entry",
    "Layout",
    "Problem",
    "Reading",
    "Records",
    "Row",
    "field_name",
    "read",
    "read_records",
]
