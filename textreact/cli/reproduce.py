"""`textreact reproduce`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from textreact.cli.common import BaseUrl, Json, Model, clean_errors
from textreact.cli.compare import Concurrency
from textreact.cli.report import run_and_show

METHOD_HELP = (
    "standard, cot, cot-sc, act, react, cot-sc-react, react-cot-sc, function or all. "
    "Repeat it, or use commas."
)
CORPUS_HELP = "Search this file or directory, not Wikipedia. `pooled` is HotpotQA's paragraphs."


def reproduce(
    task: Annotated[str, typer.Argument(help="hotpotqa, fever or alfworld.")],
    out: Annotated[Path, Option(help="The run directory to create or resume.")],
    method: Annotated[list[str] | None, Option(help=METHOD_HELP, show_default="react")] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    data: Annotated[Path | None, Option(help="A directory with the authors' files.")] = None,
    corpus: Annotated[str | None, Option(help=CORPUS_HELP)] = None,
    pages_from: Annotated[Path | None, Option(help="Reuse this run's Wikipedia pages.")] = None,
    replay: Annotated[Path | None, Option(help="Replay this recording or run.")] = None,
    limit: Annotated[
        int | None, Option(help="Run the first N. In ALFWorld, 6 is one game of each type.")
    ] = None,
    samples: Annotated[int, Option(help="Samples for CoT-SC.")] = 21,
    max_tokens: Annotated[int, Option(help="New tokens in one reply.")] = 100,
    examples: Annotated[tuple[int, int], Option(help="ALFWorld's examples, of 0, 1, 2.")] = (1, 0),
    concurrency: Concurrency = None,
    as_json: Json = False,
) -> None:
    """Run the ReAct paper's experiments on a model, or replay a recorded run."""
    with clean_errors():
        from textreact.evals.paper import reproduction

    run = partial(reproduction.reproduce, task, out, methods=method, concurrency=concurrency)
    run = partial(run, model=model, base_url=base_url, samples=samples, max_tokens=max_tokens)
    run = partial(run, data=data, corpus=corpus, pages_from=pages_from, replay=replay)
    run_and_show(partial(run, limit=limit, examples=examples), out, as_json)
