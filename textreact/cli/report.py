"""The `report` command, and the progress bar and summary that `compare` and `reproduce` print."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from textreact.cli.common import (
    NO_ANSWER,
    Json,
    clean_errors,
    create_console,
    escape_unprintable,
    get_stderr_console,
    print_note,
)

if TYPE_CHECKING:
    from rich.table import Table


def report(
    run_directory: Annotated[
        Path, typer.Argument(metavar="DIRECTORY", help="The directory of a run, finished or not.")
    ],
    price: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[MODEL=]IN,OUT[,CACHED]",
            help="Prices per million tokens, for the cost column. Repeat it for each model.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Rebuild a run's report, summary and tables from its directory."""
    with clean_errors():
        from textreact.evals.report import write_report

        _print_summary(write_report(run_directory, price), run_directory, as_json)


def run_and_show(run: Callable[..., dict[str, Any]], run_directory: Path, as_json: bool) -> None:
    """Call `run(progress=...)` and print the summary. Exit with 1 if the run is unfinished."""
    with clean_errors(), _show_progress() as progress:
        summary = run(progress=progress)
    _print_summary(summary, run_directory, as_json)
    if not summary["finished"]:
        raise typer.Exit(NO_ANSWER)


def _print_summary(summary: dict[str, Any], run_directory: Path, as_json: bool) -> None:
    if summary["unfinished"]:
        print_note(summary["unfinished"], "yellow")
    if as_json:
        print(json.dumps(summary))
    else:
        from textreact.evals import tables

        console = create_console()
        for model, label in tables.get_model_abbreviations(summary).items():
            console.print(escape_unprintable(f"{label}: {model}"), soft_wrap=True)
        for build_table in (
            tables.build_accuracy_table,
            tables.build_group_table,
            tables.build_error_table,
            tables.build_usage_table,
        ):
            table = tables.abbreviate_models(summary, build_table(summary))
            if table.rows:
                console.print(_render_table(table.headings, table.rows), "")
        console.print(escape_unprintable(summary["verdict"]), style="bold", soft_wrap=True)
        for note in summary["notes"]:
            console.print(escape_unprintable(note), style="dim", soft_wrap=True)
    print_note(f"Report: {run_directory / 'report.html'}")


def _render_table(headings: list[str], rows: list[list[str]]) -> "Table":
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for index, heading in enumerate(headings):
        justify: Literal["left", "right"] = "right" if index else "left"
        table.add_column(escape_unprintable(heading), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*map(escape_unprintable, row))
    return table


@contextmanager
def _show_progress() -> Iterator[Callable[[int, int], None]]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    bar = Progress(
        "Episodes",
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=get_stderr_console(),
        transient=True,
        refresh_per_second=1,
        speed_estimate_period=900,
        disable=not get_stderr_console().is_terminal,
    )

    def update_progress(done: int, total: int) -> None:
        if not bar.tasks:
            bar.add_task("", total=total, completed=done)
            bar.start()
        bar.update(bar.task_ids[0], completed=done)

    try:
        yield update_progress
    finally:
        bar.stop()
