"""`textreact chat`."""

import os
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textreact.cli.common import NO_ANSWER, clean_errors, escape_unprintable, print_note
from textreact.cli.options import AgentOptions, add_agent_options, open_agent_provider
from textreact.cli.signals import exit_on_interrupt
from textreact.cli.stored_options import (
    format_omitted_flags,
    select_inherited_options,
    serialize_options,
)
from textreact.cli.transcript import truncate_for_display
from textreact.cli.turn import read_resume_command, run_turn
from textreact.cli.user_input import ChatInput

if TYPE_CHECKING:
    from textreact.agent.agent import Agent
    from textreact.agent.invocation import RunInput
    from textreact.cli.thread_store import ThreadStore

_RESUMABLE_STATUSES = ("unfinished", "paused", "provider_error")


@add_agent_options
def chat(
    context: typer.Context,
    options: AgentOptions,
    thread: Annotated[
        str | None, typer.Option(metavar="NAME", help="Resume this thread, or start it.")
    ] = None,
    db: Annotated[
        Path | None,
        typer.Option(help="The SQLite file of threads.", show_default="in your data directory"),
    ] = None,
    list_threads: Annotated[bool, typer.Option("--list", help="List the threads.")] = False,
) -> None:
    """Talk to the agent. Every step is saved, so a thread can be resumed."""
    import sqlite3

    from textreact.cli.thread_store import ThreadStore

    with clean_errors(sqlite3.Error):
        store = ThreadStore(db)
        if list_threads:
            _print_threads(store)
            return
        thread_id = thread or os.urandom(4).hex()
        with store.lock_thread(thread_id):
            options, stored_options = _resolve_options(store, thread_id, options, context)
            resume_hint = _format_resume_hint(thread_id, db, stored_options)
            _run_chat(store, thread_id, options, stored_options, resume_hint)


def _resolve_options(
    store: "ThreadStore", thread_id: str, options: AgentOptions, context: typer.Context
) -> tuple[AgentOptions, dict[str, Any]]:
    """Return the options to run with, and the values to store for the next resumption."""
    inherited = {}
    if thread := next((t for t in store.list_threads() if t.id == thread_id), None):
        sources = {name: context.get_parameter_source(name) for name in asdict(options)}
        default_names = [name for name, s in sources.items() if s and s.name == "DEFAULT"]
        inherited = select_inherited_options(thread, options, default_names)
    options = replace(options, **inherited)
    if not options.model:
        from textreact.providers.registry import get_default_model_name

        # Stored by name, so that a local thread does not move to a provider when a key is set.
        options = replace(options, model=get_default_model_name())
    return options, serialize_options(options) | inherited


def _format_resume_hint(thread_id: str, db: Path | None, stored_options: dict[str, Any]) -> str:
    command = ["textreact", "chat", "--thread", thread_id, *(["--db", str(db)] if db else [])]
    flags = format_omitted_flags(stored_options)
    return f"To resume{f', give {flags} again' if flags else ''}: {shlex.join(command)}"


def _run_chat(
    store: "ThreadStore",
    thread_id: str,
    options: AgentOptions,
    stored_options: dict[str, Any],
    resume_hint: str,
) -> None:
    """Run turns until the input ends. Exit with NO_ANSWER if the last question has no answer."""
    from langgraph.checkpoint.sqlite import SqliteSaver

    with SqliteSaver.from_conn_string(str(store.path)) as saver, ExitStack() as cleanup:
        get_agent = open_agent_provider(options, cleanup, saver)
        agent = get_agent()
        handle_interrupt = partial(exit_on_interrupt, f"Interrupted. {resume_hint}", cleanup.close)
        chat_input, run = ChatInput(), None
        try:
            for question in _read_questions(agent, thread_id, chat_input):
                title = question if isinstance(question, str) else ""
                store.save_thread(thread_id, title, stored_options)
                run = run_turn(
                    get_agent(), question, thread_id, chat_input.read_decision, handle_interrupt
                )
        finally:
            if run:
                print_note(resume_hint)
        has_no_answer = run.status != "answered" if run else _is_resumable(agent, thread_id)
        if has_no_answer:
            raise typer.Exit(NO_ANSWER)


def _read_questions(agent: "Agent", thread_id: str, chat_input: ChatInput) -> Iterator["RunInput"]:
    """Yield each input for `agent.stream`. None, for /continue, resumes the last run."""
    last_run = agent.last_run(thread_id)
    print_note(f"{'Thread' if last_run else 'New thread'} {thread_id}. Leave with /exit or Ctrl-D.")
    if last_run:
        print_note(truncate_for_display(last_run.transcript))
        if command := read_resume_command(last_run, chat_input.read_decision):
            yield command
        elif last_run.status in _RESUMABLE_STATUSES and not last_run.pending:
            # Never resumed automatically: the user may have stopped it to prevent a side effect.
            print_note("That question is unfinished. Enter /continue or a new question.", "yellow")
    with suppress(EOFError):
        while (line := chat_input.read_question()) not in ("/exit", "/quit"):
            if line == "/continue":
                if _is_resumable(agent, thread_id):
                    yield None
                else:
                    print_note("There is no unfinished question to continue.", "yellow")
            elif line:
                yield line


def _is_resumable(agent: "Agent", thread_id: str) -> bool:
    last_run = agent.last_run(thread_id)
    return last_run is not None and last_run.status in _RESUMABLE_STATUSES


def _print_threads(store: "ThreadStore") -> None:
    if not (threads := store.list_threads()):
        print_note(f"There are no threads in {store.path}.")
    width = max((len(thread.id) for thread in threads), default=0)
    for thread in threads:
        updated = time.strftime("%Y-%m-%d %H:%M", time.localtime(thread.updated))
        print(escape_unprintable(f"{thread.id:{width}}  {updated}  {thread.title}"))
