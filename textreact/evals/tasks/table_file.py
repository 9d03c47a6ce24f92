"""Read the records of a CSV, TSV, Markdown or Excel table of questions."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time
from pathlib import Path
from typing import Any

COLUMNS = {
    "question": ("question", "questions", "input", "prompt", "query"),
    "answer": ("answer", "answers", "expected", "expected answer", "target", "output"),
    "id": ("id",),
    "group": ("group", "category"),
}
MAX_LINES_BEFORE_HEADER = 100
_MISSING_HEADER = 'no line is a header with the columns "question" and "answer".'
_MARKDOWN_DELIMITER_ROW = re.compile(r"\s*\|?(\s*:?-+:?\s*\|)+(\s*:?-+:?)?\s*")

Record = tuple[str, Any]
"""A record's location, for error messages, and the record."""
_Row = tuple[str, list[str]]


def find_columns(headings: Iterable[str]) -> dict[str, int]:
    """Return the index in `headings` of each role in `COLUMNS` that has a column."""
    names = [" ".join(re.sub("[_*]", " ", str(heading).lower()).split()) for heading in headings]
    columns = {}
    for role, choices in COLUMNS.items():
        if name := next((choice for choice in choices if choice in names), None):
            if names.count(name) > 1:
                raise ValueError(f'two columns are headed "{name}".')
            columns[role] = names.index(name)
    return columns


def parse_text_table(text: str) -> Iterator[Record]:
    """Parse the table that starts at the first line with a question and an answer column."""
    lines = io.StringIO(text).readlines()
    start, delimiter = _find_header(lines)
    if delimiter == "|" and any(map(_MARKDOWN_DELIMITER_ROW.fullmatch, lines[start + 1 :][:1])):
        return _convert_rows(_split_markdown(lines, start), r"Write a | in a cell as \|.")
    try:
        rows = _split_delimited(lines, start, delimiter, csv.QUOTE_MINIMAL)
    except ValueError:
        if delimiter != "\t":
            raise
        # Spreadsheets quote TSV cells, but other programs write quotation marks as plain text.
        rows = _split_delimited(lines, start, delimiter, csv.QUOTE_NONE)
    return _convert_rows(rows, f"Put double quotes around a cell that holds {delimiter!r}.")


def read_workbook(path: Path) -> Iterator[Record]:
    """Read every visible sheet that has a question and an answer column."""
    import openpyxl

    try:
        workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), data_only=True)
    except Exception as error:  # openpyxl passes on the errors of its ZIP and XML parsers.
        raise ValueError(f"the file cannot be read as an Excel workbook: {error}") from error
    has_table = False
    for sheet in workbook.worksheets:
        rows = [
            (f"row {number} of sheet {sheet.title!r}", [_format_cell(cell) for cell in cells])
            for number, cells in enumerate(sheet.iter_rows(), 1)
        ]
        candidates = enumerate(rows[:MAX_LINES_BEFORE_HEADER])
        start = next((index for index, (_, cells) in candidates if _is_header(cells)), None)
        if start is not None and sheet.sheet_state == "visible":
            has_table = True
            yield from _convert_rows(rows[start:], None)
    if not has_table:
        raise ValueError(_MISSING_HEADER)


def _format_cell(cell: Any) -> str:
    """Return a cell's value as it would be typed. An error such as #DIV/0! is an empty cell."""
    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, datetime) and value.time() == time.min:
        return value.date().isoformat()
    if isinstance(value, time) and not value.second:
        return value.isoformat("minutes")
    if cell.data_type != "n":
        return str(value)
    if re.search(r"[0#] ?%", cell.number_format):
        return f"{100 * value:.15g}%"
    # A format such as 00000 displays leading zeros.
    width = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
    return (str(value) if isinstance(value, int) else f"{value:.15g}").zfill(width)


def _is_header(cells: Iterable[str]) -> bool:
    return {"question", "answer"} <= find_columns(cells).keys()


def _find_header(lines: list[str]) -> tuple[int, str]:
    """Return the index of the header line, and the delimiter that separates its columns."""
    for index, line in enumerate(lines[:MAX_LINES_BEFORE_HEADER]):
        for delimiter in ",;\t|":
            reader = csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True)
            if _is_header(next(reader)):
                return index, delimiter
    raise ValueError(_MISSING_HEADER)


def _split_delimited(lines: list[str], start: int, delimiter: str, quoting: Any) -> list[_Row]:
    reader = csv.reader(
        lines[start:], delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=True
    )
    rows, line_number = [], start + 1
    try:
        for cells in reader:
            rows.append((f"line {line_number}", cells))
            line_number = start + 1 + reader.line_num
    except csv.Error as error:
        cause = f"line {line_number} cannot be read ({error}). Check its quotes."
        raise ValueError(cause) from None
    return rows


def _split_markdown(lines: list[str], start: int) -> list[_Row]:
    """Split the table rows, and skip delimiter rows and the text around tables."""
    return [
        (f"line {number}", [cell.replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", row)])
        for number, line in enumerate(lines[start:], start + 1)
        if "|" in line and not _MARKDOWN_DELIMITER_ROW.fullmatch(line)
        for row in [line.strip().removeprefix("|")]
    ]


def _convert_rows(rows: Sequence[_Row], extra_cell_advice: str | None) -> Iterator[Record]:
    """Key each row by the first, the header. Skip empty rows and repeated headers.

    A cell beyond the header is an error, unless `extra_cell_advice` is None.
    """
    headings = [cell.strip() for cell in rows[0][1]]
    while not headings[-1]:
        headings.pop()
    for location, row in rows[1:]:
        cells = [cell.strip() for cell in row]
        if extra_cell_advice and any(cells[len(headings) :]):
            raise ValueError(f"{location} has more cells than the header. {extra_cell_advice}")
        cells = cells[: len(headings)]
        if any(cells) and cells != headings:
            yield location, dict(zip(headings, cells, strict=False))
