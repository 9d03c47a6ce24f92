"""`textreact compare`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from textreact.cli.common import BaseUrl, Json
from textreact.cli.report import run_and_show

TASK_HELP = (
    "builtin, bfcl, bfcl-live, bfcl-multi-turn, when2call, gsm8k, hotpotqa, a file of questions, "
    "or file.py:name of scenarios."
)
PRICE_HELP = "Prices of a million tokens, to report the cost. Repeat it for several models."
Concurrency = Annotated[
    int | None,
    Option(
        min=1, max=1024, help="Episodes at a time.", show_default="1, or 4 on the embedded model"
    ),
]


def compare(
    task: Annotated[str, Argument(help=TASK_HELP)] = "builtin",
    out: Annotated[
        Path | None, Option(help="The run directory to create or resume.", show_default="runs/TASK")
    ] = None,
    model: Annotated[
        list[str] | None, Option("--model", "-m", help="As in ask. Repeat it for several models.")
    ] = None,
    base_url: BaseUrl = None,
    arms: Annotated[
        str, Option(help="text may be followed by :unconstrained, :primer and :DIALECT.")
    ] = "text,function",
    tool_template: Annotated[
        Path | None, Option(help="Add an arm that offers tools to a local model in this template.")
    ] = None,
    tools: Annotated[
        str | None,
        Option(help="The tools for a file of questions, as in ask.", show_default="calculator"),
    ] = None,
    scorer: Annotated[
        str | None, Option(help="auto, exact, f1, number, judge:MODEL or file.py:function.")
    ] = None,
    instructions: Annotated[str | None, Option(help="Replace the task's instructions.")] = None,
    data: Annotated[Path | None, Option(help="Read a benchmark from this directory.")] = None,
    group: Annotated[list[str] | None, Option(help="Run only this category. Repeatable.")] = None,
    limit: Annotated[int | None, Option(min=1, help="The number of questions to sample.")] = None,
    seed: Annotated[int, Option(help="Chooses the sample and its order.")] = 0,
    repeats: Annotated[int, Option(min=1, help="Attempts at each question, for pass^k.")] = 1,
    max_steps: Annotated[int | None, Option(min=1, help="The step limit of a turn.")] = None,
    temperature: Annotated[
        float | None, Option(min=0, help="For every arm.", show_default="0, but unset for Gemini 3")
    ] = None,
    max_tokens: Annotated[int | None, Option(min=1, help="The token limit of a reply.")] = None,
    price: Annotated[
        list[str] | None, Option(metavar="[MODEL=]INPUT,OUTPUT[,CACHED]", help=PRICE_HELP)
    ] = None,
    concurrency: Concurrency = None,
    ray_workers: Annotated[int, Option(min=0, help="The number of Ray workers.")] = 0,
    as_json: Json = False,
) -> None:
    """Find out whether text ReAct or function calling is better for a model."""
    options: dict[str, Any] = dict(locals())  # The parameters have the library's names.
    del options["as_json"]
    options["out"] = output_directory = out or Path("runs", Path(task).stem)

    def run_comparison(**progress: Any) -> dict[str, Any]:
        from textreact.evals import comparison

        return comparison.compare(**options, **progress)

    run_and_show(run_comparison, output_directory, as_json)
