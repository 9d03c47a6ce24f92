import runpy
import sys
from pathlib import Path

import pytest

from tests.embedded.fake_engine import install
from tests.tools.services import handle_open_meteo, serve
from textreact import ScriptedModel

EXAMPLES = Path(__file__).parents[1] / "examples"
PLACES = [
    {"name": name, "latitude": 50, "longitude": 10, "timezone": "UTC", "country": "Europe"}
    for name in ("Berlin", "Munich", "Lisbon")
]


@pytest.fixture(autouse=True)
def mock_weather_service(monkeypatch):
    with serve(handle_open_meteo(PLACES)) as server:
        monkeypatch.setenv("TEXTREACT_OPEN_METEO_URL", server.url)
        yield


@pytest.fixture
def run_example(capsys):
    """Runs an example with scripted replies. Returns its output and the last prompt."""

    def run(name, *replies):
        model = ScriptedModel(replies)
        runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"](model)
        assert len(model.requests) == len(replies)
        return capsys.readouterr().out, "\n".join(m.text for m in model.requests[-1].messages)

    return run


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_with_no_argument_it_runs_on_the_embedded_model(path, monkeypatch, capsys):
    install(monkeypatch, lambda request: "Final Answer: From the engine.")
    monkeypatch.setattr(sys, "argv", [str(path)])
    runpy.run_path(str(path), run_name="__main__")
    assert "From the engine." in capsys.readouterr().out


def test_search_and_power(run_example):
    output, _ = run_example(
        "search_and_power",
        'Action: [search("captain of the Petrel")]',
        'Action: [search("Ines Marlow age")]',
        "Action: [calculator(47^0.23)]",
        "Final Answer: Ines Marlow; 2.42",
    )
    for text in ["__start__ --> model", "is Ines Marlow", "age is 47", "2.424", "answered"]:
        assert text in output


def test_weather_follow_up(run_example):
    output, prompt = run_example(
        "weather_follow_up",
        'Action: weather("Berlin", "2024-07-14")',
        "Final Answer: Rainy.",
        'Action: weather("Munich", "2024-07-14")',
        "Final Answer: No.",
    )
    assert output.count("[answered]") == 2
    assert prompt.count("on 2024-07-14: high 9.1 °C") == 2


def test_state_graph(run_example):
    output, _ = run_example(
        "state_graph",
        'Action: weather("Lisbon")',
        "Action: multiply(7.5, 2)",
        "Action: add(15, 5)",
        "Final Answer: Twenty.",
    )
    for text in ["7.5 °C", "\n15.0\n", "\n20.0\n", "\nTwenty.\n"]:
        assert text in output


def test_model_calls(run_example):
    actions = [
        "Action: calculator(1847 * 23)",
        'Action: word_count("the tide turns at noon")',
        'Action: look_up_term("checkpoint")',
        'Action: calculator(96 / 8)\nAction: word_count("all hands on deck")',
    ]
    replies = [reply for action in actions for reply in (action, "Final Answer: Done.")]
    output, _ = run_example("model_calls", *replies, "Final Answer: Hello!")
    assert [line.strip() for line in output.splitlines() if "calls" in line] == [
        f"model calls: {model}, tool calls: {tools}"
        for model, tools in [(2, 1), (2, 1), (2, 1), (2, 2), (1, 0)]
    ]


def test_functional_api(run_example):
    output, prompt = run_example(
        "functional_api",
        'Action: get_height("Snowdon")\nAction: get_height("Ben Nevis")',
        "Final Answer: 1085 m and 1345 m.",
        "Final Answer: Ben Nevis.",
    )
    assert (output.count("tool:"), output.endswith("answer: Ben Nevis.\n")) == (2, True)
    assert "Snowdon is 1085 m high" in prompt


def test_ollama_recovery(run_example):
    output, _ = run_example(
        "ollama_recovery",
        'Action: count_stock\nAction Input: {"name": "lamp", "shop": 1}',
        'Action: count_stock\nAction Input: {"item": "lamp"}',
        'Action: count_stock\nAction Input: {"item": "LMP-204"}',
        "Final Answer: 17",
    )
    for text in ["Nothing was run", "given by its code", "17 units", "[answered]"]:
        assert text in output
