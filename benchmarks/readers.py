"""Times the readers on some rows and on ten times as many. Linear reading makes the ratio about 10.

python benchmarks/readers.py [--formats jsonl csv] [--rows 10000]
"""

import argparse
import csv
import tempfile
import time
from pathlib import Path

import openpyxl
import orjson

from afterturn.pipeline.readers import read

FORMATS = ("jsonl", "json", "csv", "tsv", "txt", "md", "xlsx")


def write(path: Path, count: int) -> None:
    header = ("question", "answer")
    rows = [(f"Which shelf, in store {number}, holds the café's cups?", number) for number in range(count)]
    records = [dict(zip(header, row, strict=True)) for row in rows]
    if path.suffix == ".jsonl":
        path.write_bytes(b"\n".join(map(orjson.dumps, records)))
    elif path.suffix == ".json":
        path.write_bytes(orjson.dumps(records, option=orjson.OPT_INDENT_2))
    elif path.suffix == ".txt":
        path.write_text("".join(f"Q: {question}\nA: {answer}\n\n" for question, answer in rows), "utf-8")
    elif path.suffix == ".md":
        path.write_text(
            "".join(f"## Store {n}\n- The **cups** are on shelf {n}.\n" for _, n in rows), "utf-8"
        )
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in (header, *rows):
            sheet.append(row)
        book.save(path)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="," if path.suffix == ".csv" else "\t").writerows([header, *rows])


def seconds_to_read(path: Path, count: int, runs: int) -> float:
    """The least processor time, which other processes disturb less than they do the clock."""
    write(path, count)
    times = []
    for _ in range(runs):
        start = time.process_time()
        assert len(read(path).rows) == count
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--rows", type=int, default=10_000)
    args = parser.parse_args()
    sizes = (args.rows, 10 * args.rows)
    print(f"| Format | {sizes[0]:,} rows | {sizes[1]:,} rows | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in args.formats:
            small, large = (seconds_to_read(Path(folder, f"rows.{name}"), size, args.runs) for size in sizes)
            print(f"| {name} | {small:.2f} s | {large:.2f} s | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
