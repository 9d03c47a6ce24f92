"""Read the text of a document file. A reader raises `ValueError` for a file that it cannot read."""

import csv
import html
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from pathlib import Path

from textreact.tools.pages import Page

_TEXT_KEYS = ("text", "content", "contents", "page_content", "body")
_TITLE_KEYS = ("title", "name", "id", "_id")
_BLOCK_TAGS = re.compile(
    "^(address|article|aside|blockquote|br|button|caption|d[dlt]|details|div|figcaption|footer"
    "|h[1-6]|header|hr|li|main|nav|option|p|pre|section|summary|title|t[dhr])$"
)
_DELIMITER_SAMPLE_ROWS = 100


def read_plain_text(path: Path, name: str) -> Iterator[Page]:
    yield Page(name, _decode_file(path))


def read_json_lines(path: Path, name: str) -> Iterator[Page]:
    for number, line in enumerate(_decode_file(path).split("\n"), 1):
        if line.strip():
            yield _parse_record(line, name, number)


def read_pdf(path: Path, name: str) -> Iterator[Page]:
    from pypdf import PdfReader

    try:
        texts = [page.extract_text() for page in PdfReader(path).pages]
    except Exception as error:  # On a damaged file, pypdf also raises KeyError and other types.
        raise ValueError(f"unreadable PDF ({type(error).__name__}: {error})") from error
    if not any(map(str.strip, texts)):
        raise ValueError("the PDF has no text layer; run OCR on it first")
    for number, text in enumerate(texts, 1):
        yield Page(f"{name}, page {number}", text)


def read_html(path: Path, name: str) -> Iterator[Page]:
    from bs4 import BeautifulSoup

    document = BeautifulSoup(path.read_bytes(), "html.parser")
    for element in document.find_all(_BLOCK_TAGS):
        element.insert(0, "\n")
        element.append("\n")
    lines = (" ".join(line.split()) for line in document.get_text().splitlines())
    yield Page(name, "\n".join(filter(None, lines)))


def read_table(path: Path, name: str) -> Iterator[Page]:
    """Yield a page for each row, in which each value follows its column's name."""
    text = _decode_file(path)
    try:
        delimiter = max(",;\t", key=lambda candidate: _count_aligned_rows(text, candidate))
        rows = list(_parse_rows(text, delimiter))
    except csv.Error as error:
        raise ValueError(f"unreadable table ({error})") from error
    # Rows above the header, such as a title, have a value only in their first column.
    header_index = next((i for i, row in enumerate(rows) if any(row[1:])), 0)
    has_data = any(map(any, rows[header_index + 1 :]))
    for index, row in enumerate(rows):
        columns = rows[header_index] if index > header_index else []
        pairs = zip_longest(columns, row, fillvalue="")
        fields = [f"{column}: {value}" if column else value for column, value in pairs if value]
        if fields and (index != header_index or not has_data):
            yield Page(f"{name}, row {index + 1}", "; ".join(fields))


READERS: dict[str, Callable[[Path, str], Iterator[Page]]] = {
    **dict.fromkeys((".txt", ".md", ".markdown", ".rst"), read_plain_text),
    **dict.fromkeys((".jsonl", ".ndjson"), read_json_lines),
    **dict.fromkeys((".html", ".htm"), read_html),
    **dict.fromkeys((".csv", ".tsv"), read_table),
    ".pdf": read_pdf,
}
"""By file suffix. A reader takes the path, and the name to use in titles."""


def _decode_file(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text; save it as UTF-8") from None


def _parse_rows(text: str, delimiter: str) -> Iterator[list[str]]:
    for row in csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True):
        yield [value.strip() for value in row]


def _count_aligned_rows(text: str, delimiter: str) -> tuple[int, int]:
    """Return how many rows share the most common column count above one, and that count."""
    widths = Counter(map(len, islice(_parse_rows(text, delimiter), _DELIMITER_SAMPLE_ROWS)))
    return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))


def _parse_record(line: str, name: str, number: int) -> Page:
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        problem = f"line {number} is not JSON ({error.msg}); put one object on each line"
        raise ValueError(problem) from None
    fields = {k.strip().lower(): v for k, v in record.items()} if isinstance(record, dict) else {}
    text = next((fields[key] for key in _TEXT_KEYS if isinstance(fields.get(key), str)), None)
    if text is None:
        raise ValueError(f'line {number} has no text; write {{"title": "...", "text": "..."}}')
    titles = (fields[key] for key in _TITLE_KEYS if fields.get(key) not in (None, ""))
    title = str(next(titles, f"{name}, line {number}")).strip()
    # Titles from Wikipedia dumps, such as HotpotQA's, contain HTML character references.
    return Page(re.sub(r"&#?\w+;", lambda match: html.unescape(match[0]), title), text)
