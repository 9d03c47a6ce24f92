from io import StringIO

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt
from rich.console import Console

from tests.scripts import call, create_scripted_agent
from textreact.cli.transcript import TranscriptPrinter, print_outcome


def test_each_call_and_result_has_its_own_line(mode):
    output = StringIO()
    printer = TranscriptPrinter(Console(file=output))
    steps = [[call("add", a=1, b=1), call("add", a=2, b=2)], "6"]
    for event in list(create_scripted_agent(mode, steps).stream("Go"))[:-1]:
        printer.print_event(event)
    assert output.getvalue().splitlines()[:5] == [
        "Thought: Next.",
        "Action: add(a=1, b=1)",
        "Action: add(a=2, b=2)",
        "Observation: 2",
        "Observation: 4",
    ]


def test_outcome_names_a_tools_interrupt(capsys):
    def confirm() -> str:
        return interrupt("Sure?")

    saver = InMemorySaver()
    agent = create_scripted_agent("text", [call("confirm")], [confirm], checkpointer=saver)
    print_outcome(agent.run("Go"))
    assert "interrupt with 'Sure?'" in capsys.readouterr().err
