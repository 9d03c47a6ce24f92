"""The `textreact` command. Commands import the library inside their bodies, so `--help` is fast."""

import logging

from textreact.cli.ask import ask
from textreact.cli.chat import chat
from textreact.cli.common import WarningHandler
from textreact.cli.compare import compare
from textreact.cli.parse import parse
from textreact.cli.report import report
from textreact.cli.reproduce import reproduce
from textreact.cli.serve import serve
from textreact.cli.signals import CommandLineApp
from textreact.cli.unload import unload

# rich_markup_mode=None: importing Rich would double the time that --help takes.
app = CommandLineApp(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(ask)
app.command()(chat)
app.command()(serve)
app.command()(compare)
app.command()(reproduce)
app.command()(report)
app.command()(parse)
app.command()(unload)


@app.callback()
def main() -> None:
    """Run, compare and reproduce text-parsing ReAct agents."""
    logging.lastResort = WarningHandler(logging.WARNING)
