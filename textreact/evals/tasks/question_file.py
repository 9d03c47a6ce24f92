"""Load the user's own questions and expected answers, from a file or from Python objects."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from textreact.evals.experiment import Question
from textreact.evals.tasks.table_file import Record, find_columns, parse_text_table, read_workbook

_DECIMAL_COMMA = re.compile(r"-?(\d+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+)")
_AMBIGUOUS_NUMBER = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}|-?\d{1,3}(\.\d{3})+,\d+")


def read_questions(path: Path) -> list[Question]:
    """Read a CSV, TSV, Markdown, Excel, JSON or JSON Lines file of questions."""
    suffix = path.suffix.lower()
    try:
        if suffix in (".xlsx", ".xlsm"):
            return _build_questions(read_workbook(path))
        text = path.read_text("utf-8-sig")
        is_json = suffix in (".json", ".jsonl", ".ndjson")
        return _build_questions(_parse_json(text) if is_json else parse_text_table(text))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as CSV UTF-8 or .xlsx.") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def convert_questions(records: Iterable[Mapping[str, Any] | tuple[str, Any]]) -> list[Question]:
    """Convert `(question, answer)` pairs, or mappings with those keys."""
    return _build_questions(_enumerate_records(records))


def _build_questions(records: Iterable[Record]) -> list[Question]:
    questions: list[Question] = []
    for location, record in records:
        if isinstance(record, tuple | list) and len(record) == 2:
            record = {"question": record[0], "answer": record[1]}
        if not isinstance(record, Mapping):
            raise ValueError(f'{location} should be like {{"question": "...", "answer": "..."}}.')
        values = list(record.values())
        fields = {role: values[index] for role, index in find_columns(record).items()}
        answer = fields.get("answer")
        answers = [_format_scalar(a) for a in (answer if isinstance(answer, list) else [answer])]
        text, question_id, group = (
            _format_scalar(fields.get(r)) for r in ("question", "id", "group")
        )
        if not (text and answers and all(answers)):
            raise ValueError(f"{location} has no {'answer' if text else 'question'}.")
        question_id = question_id or str(len(questions) + 1)
        questions.append(Question(question_id, text, " | ".join(answers), group, answers))
    if not questions:
        raise ValueError("there are no questions.")
    _reject_ambiguous_numbers([question.expected for question in questions])
    return questions


def _format_scalar(value: object) -> str:
    return "" if value is None or isinstance(value, dict | list) else str(value).strip()


def _reject_ambiguous_numbers(answers: list[str]) -> None:
    decimal = next(filter(_DECIMAL_COMMA.fullmatch, answers), None)
    if decimal and (ambiguous := next(filter(_AMBIGUOUS_NUMBER.fullmatch, answers), None)):
        raise ValueError(
            f"the answer {decimal} has a decimal comma, so {ambiguous} is ambiguous. "
            "Write numbers with a decimal point and no thousands separator."
        )


def _enumerate_records(records: Iterable[Any]) -> Iterator[Record]:
    return ((f"item {number}", record) for number, record in enumerate(records, 1))


def _parse_json(text: str) -> Iterator[Record]:
    """Parse one list, an object that holds one list, or a sequence of objects."""
    decoder, non_space = json.JSONDecoder(parse_float=str), re.compile(r"\S")
    documents, offset = [], 0
    while match := non_space.search(text, offset):
        try:
            document, offset = decoder.raw_decode(text, match.start())
        except json.JSONDecodeError as error:
            raise ValueError(f"line {error.lineno} is not JSON: {error.msg}.") from None
        documents.append(document)
    root = documents[0] if len(documents) == 1 else documents
    if isinstance(root, dict):
        lists = [value for value in root.values() if isinstance(value, list)]
        root = lists[0] if len(lists) == 1 and "answer" not in find_columns(root) else [root]
    return _enumerate_records(root if isinstance(root, list) else [root])
