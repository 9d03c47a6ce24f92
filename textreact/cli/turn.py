"""Run one question to completion, prompting for each approval."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from textreact.cli.common import create_console, print_note
from textreact.cli.transcript import TranscriptPrinter, print_outcome
from textreact.cli.user_input import DecisionReader

if TYPE_CHECKING:
    from langgraph.types import Command

    from textreact.agent.agent import Agent
    from textreact.agent.invocation import RunInput
    from textreact.agent.results import Run


def run_turn(
    agent: "Agent",
    question: "RunInput",
    thread_id: str | None,
    read_decision: DecisionReader,
    handle_interrupt: Callable[[], AbstractContextManager[None]],
) -> "Run":
    """Stream and print a run. Its status is "paused" if a call is left without a decision."""
    printer = TranscriptPrinter(create_console())
    seconds = 0.0
    while True:
        with handle_interrupt():
            for event in agent.stream(question, thread_id):
                if event.run:
                    run = event.run
                else:
                    printer.print_event(event)
        printer.end_line()
        seconds += run.usage.seconds
        if not (question := read_resume_command(run, read_decision)):
            break
    run = replace(run, usage=replace(run.usage, seconds=seconds))
    print_outcome(run)
    return run


def read_resume_command(run: "Run", read_decision: DecisionReader) -> "Command[Any] | None":
    """Read a decision for each of `run.pending`. Return None if it is empty or one is missing."""
    from langgraph.types import Command

    if not run.pending:
        return None
    if run.error:
        print_note(run.error, "red")
    try:
        return Command(resume=[read_decision(action) for action in run.pending])
    except EOFError:
        return None
