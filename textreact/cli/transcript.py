"""Print a run's events and its outcome."""

from typing import TYPE_CHECKING

from textreact.cli.common import escape_unprintable, print_note

if TYPE_CHECKING:
    from rich.console import Console

    from textreact.agent.results import Event, Run

# For each kind of event: its label, the label's style and the text's style.
_EVENT_FORMATS = {
    "thought": ("Thought", "bold dim", "dim"),
    "action": ("Action", "bold cyan", "cyan"),
    "observation": ("Observation", "bold yellow", "none"),
    "repair": ("Repair", "bold magenta", "dim"),
    "answer": ("Final Answer", "bold green", "bold"),
}
_UNSTREAMED_KINDS = ("action", "observation", "repair")
_MAX_DISPLAY_CHARS = 8000


class TranscriptPrinter:
    """Prints events. Continuation lines are indented so that they cannot imitate a label."""

    def __init__(self, console: "Console") -> None:
        self._console = console
        self._kind: str | None = None
        self._trailing_whitespace = ""  # Printed only if more text follows.

    def print_event(self, event: "Event") -> None:
        label, label_style, style = _EVENT_FORMATS[event.kind]
        text = self._trailing_whitespace + event.text
        if event.kind != self._kind:
            text = event.text.lstrip()
            if not text and event.kind not in _UNSTREAMED_KINDS:
                return
            self.end_line()
            self._write(f"{label}: ", label_style)
            self._kind = event.kind
        body = text.rstrip()
        self._trailing_whitespace = text[len(body) :]
        body = escape_unprintable(
            truncate_for_display(body) if event.kind == "observation" else body
        )
        self._write(body if event.kind == "answer" else body.replace("\n", "\n  "), style)
        if event.kind in _UNSTREAMED_KINDS:
            self.end_line()

    def end_line(self) -> None:
        if self._kind:
            self._write("\n", "none")
        self._kind, self._trailing_whitespace = None, ""

    def _write(self, text: str, style: str) -> None:
        from rich.segment import Segment, Segments

        # A segment is written as it is: not wrapped, highlighted or read as markup.
        segment = Segment(text, self._console.get_style(style))
        self._console.print(Segments([segment]), crop=False, end="")


def truncate_for_display(text: str) -> str:
    """Omit the middle of a `text` that would flood the terminal."""
    from textreact.text.truncation import truncate_middle

    return truncate_middle(text, _MAX_DISPLAY_CHARS)


def _describe_pause(run: "Run") -> str:
    if run.pending:
        return "a call awaits approval"
    if values := ", ".join(repr(interrupt.value) for interrupt in run.interrupts):
        return f"a tool called interrupt with {values}, which only the Python API can resume"
    return "the run did not finish"


def print_outcome(run: "Run") -> None:
    if run.status != "answered":
        print_note(f"No answer ({run.status}): {run.error or _describe_pause(run)}", "red")
        if run.answer:
            print_note(f"Best effort, not to be relied on: {run.answer}", "yellow")
    usage = run.usage
    counts = [
        f"{count:,} {noun}{'s' * (count != 1)}"
        for count, noun in [
            (usage.model_calls, "model call"),
            (usage.tool_calls, "tool call"),
            (usage.repairs, "repair"),
            (usage.input_tokens + usage.output_tokens, "token"),
        ]
        if count
    ]
    print_note(", ".join([*counts, f"{usage.seconds:.1f} s"]))
