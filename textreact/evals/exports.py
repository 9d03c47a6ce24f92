"""Render a run as Markdown, LaTeX and CSV, with user and model text escaped for each format."""

import csv
import re
import textwrap
from collections.abc import Iterator, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

from textreact.evals import tables
from textreact.evals.run_directory import RunDirectory
from textreact.evals.summary import TOTALS
from textreact.evals.verdicts import PRIMARY

_CSV_EPISODE_FIELDS = ("status", "answer", "error", "score", *TOTALS, "seconds", "side_effects")
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$#]|^[-+](?= )")
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "{}$&#_%"}
    # After the `\\` that ends a row, LaTeX reads `[` and `*` as arguments.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)


def render_markdown(summary: Mapping[str, Any]) -> Iterator[str]:
    yield f"# {_escape_markdown(summary['title'])}\n\n"
    for text in filter(None, [summary["unfinished"], *summary["verdict"].splitlines()]):
        yield f"{_escape_markdown(text)}\n\n"
    for table in _build_tables(summary):
        alignments = [
            ":--" if index in table.text_columns else "--:" for index in range(len(table.headings))
        ]
        headings, *rows = [map(_escape_markdown, row) for row in [table.headings, *table.rows]]
        yield f"## {table.title}\n\n"
        yield from (f"| {' | '.join(row)} |\n" for row in [headings, alignments, *rows])
        yield "\n"
    yield from (f"- {_escape_markdown(note)}\n" for note in summary["notes"])


def render_latex(summary: Mapping[str, Any]) -> Iterator[str]:
    """Yield `table` environments that need no package."""
    suffix = "" if summary["finished"] else " (unfinished run)"
    abbreviations = tables.get_model_abbreviations(summary).items()
    suffix += "".join(f". {label} is {model}" for model, label in abbreviations)
    for table in map(partial(tables.abbreviate_models, summary), _build_tables(summary)):
        alignments = "".join(
            "l" if index in table.text_columns else "r" for index in range(len(table.headings))
        )
        headings = " & ".join(map(_stack_latex_heading, table.headings)) + " \\\\\n"
        rows = [" & ".join(map(_escape_latex, row)) + " \\\\\n" for row in table.rows]
        caption = _escape_latex(f"{table.title}: {summary['title']}{suffix}")
        yield f"\\begin{{table}}\n\\centering\\footnotesize\n\\caption{{{caption}}}\n"
        yield "\\setlength{\\tabcolsep}{3pt}\n"
        yield f"\\begin{{tabular}}{{{alignments}}}\n\\hline\n{headings}\\hline\n"
        yield from rows
        yield "\\hline\n\\end{tabular}\n\\end{table}\n\n"


def render_csv(run_directory: RunDirectory) -> Iterator[str]:
    # Every cell is quoted, so a spreadsheet that splits at semicolons finds no formula mid-cell.
    format_row = csv.writer(SimpleNamespace(write=str), quoting=csv.QUOTE_ALL).writerow
    headings = ["id", "group", "question", "expected", "arm", "repeat", "outcome"]
    yield format_row([*headings, *_CSV_EPISODE_FIELDS])
    for question in run_directory.read_questions():
        question_cells = [question.id, question.group, question.text, question.expected]
        for arm in run_directory.arms:
            for repeat, episode in enumerate(run_directory.read_episodes(arm, question.id)):
                if episode:
                    cells = [*question_cells, arm, repeat, episode.outcome]
                    cells += [getattr(episode, name) for name in _CSV_EPISODE_FIELDS]
                    yield format_row(map(_escape_formula, cells))


def _build_tables(summary: Mapping[str, Any]) -> list[tables.Table]:
    candidates = [
        tables.build_accuracy_table(summary),
        tables.build_pair_table(summary, PRIMARY, "Comparisons"),
        tables.build_error_table(summary),
        tables.build_usage_table(summary),
    ]
    return [table for table in candidates if table.rows]


def _join_lines(text: str) -> str:
    """Replace each run of whitespace and control characters with one space."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()


def _escape_markdown(text: str) -> str:
    escaped = _MARKDOWN_SPECIAL.sub(r"\\\g<0>", _join_lines(text))
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", escaped)  # Otherwise it starts a numbered list.


def _escape_latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", _join_lines(text).translate(_LATEX_ESCAPES))


def _stack_latex_heading(heading: str) -> str:
    """Break `heading` into short lines, so that the table fits a page."""
    lines = textwrap.wrap(heading, 7, break_long_words=False, break_on_hyphens=False)
    return "\\shortstack{" + "\\\\".join(map(_escape_latex, lines)) + "}"


def _escape_formula(cell: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate. Signed numbers are kept."""
    if isinstance(cell, str) and re.match(r"\s*[=+\-@＝＋－＠](?![\d.]+\Z)", cell):
        return f"'{cell}"
    return cell
