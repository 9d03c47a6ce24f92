"""`textreact ask`."""

import json
import sys
from contextlib import ExitStack, redirect_stdout
from functools import partial
from typing import Annotated

import typer

from textreact.cli.common import NO_ANSWER, Json, clean_errors
from textreact.cli.options import AgentOptions, add_agent_options, open_agent
from textreact.cli.signals import exit_on_interrupt
from textreact.cli.turn import run_turn
from textreact.cli.user_input import read_decision, skip_decision


@add_agent_options
def ask(
    question: Annotated[str, typer.Argument(help="The question, or - for standard input.")],
    options: AgentOptions,
    as_json: Json = False,
) -> None:
    """Answer one question with tools, showing each step."""
    stdout = sys.stdout
    # With --json, the transcript and whatever a tool prints go to standard error.
    with clean_errors(), redirect_stdout(sys.stderr if as_json else stdout), ExitStack() as cleanup:
        question = sys.stdin.read() if question == "-" else question
        if not question.strip():
            raise ValueError("The question is empty.")
        agent = open_agent(options, cleanup)
        thread_id = "ask" if agent.checkpointer else None
        # Without --approve, a pipe may hold the next questions of a shell loop around this command.
        has_decisions = sys.stdin and (options.approve or sys.stdin.isatty())
        decide = read_decision if has_decisions else skip_decision
        handle_interrupt = partial(exit_on_interrupt, "Interrupted.", cleanup.close)
        run = run_turn(agent, question, thread_id, decide, handle_interrupt)
        if as_json:
            print(json.dumps(run.to_dict()), file=stdout, flush=True)
    if run.status != "answered":
        raise typer.Exit(NO_ANSWER)
