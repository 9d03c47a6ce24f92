"""An answer's address or figure that came from nowhere gets one repair."""

import pytest

from tests.scripts import call, create_scripted_agent, get_last_turn, render_reply
from textreact import ScriptedModel, TextToolModel

RESULT = '{"total": 1234.567, "share": 0.125, "sizes": [120,350], "mail": "ann@x.example"}'


def get_order() -> str:
    return RESULT


def run_answers(mode, *answers, **settings):
    agent = create_scripted_agent(mode, [call("get_order"), *answers], [get_order], **settings)
    return agent, agent.run("What about order 7781?")


@pytest.mark.parametrize(
    ("answer", "invented"),
    [
        ("It is 1,243.50 euros.", "1,243.50"),
        ("总额是4821元。", "4821"),
        ("Together that is 18.", "18"),
        ("Write to bo@x.example.", "bo@x.example"),
    ],
)
def test_invented_value_is_repaired(mode, answer, invented):
    agent, run = run_answers(mode, answer, "It is 1234.57.")
    assert (run.answer, run.usage.grounding_repairs) == ("It is 1234.57.", 1)
    assert f"gave {invented}." in get_last_turn(agent)


@pytest.mark.parametrize(
    "answer",
    [
        "1,234.57, or 1.234,57, or 1 234,6, or about 1235.",
        "That is 12.5% of order 7781, in sizes 120 and 350.",
        "There are 3 items, for about 1200, from Ann@x.example.",
        "It comes on 2019-03-04 at 14:30, as parcel QX5812.",
        "١٢٣٥",
    ],
)
def test_given_value_is_accepted_in_any_format(mode, answer):
    _, run = run_answers(mode, answer)
    assert (run.answer, run.usage.repairs) == (answer, 0)


@pytest.mark.parametrize(
    ("settings", "answers"),
    [({}, ["2469", "2470.5"]), ({"max_repairs": 0}, ["2469"]), ({"max_steps": 1}, ["2469"])],
)
def test_check_never_loses_an_answer(mode, settings, answers):
    _, run = run_answers(mode, *answers, **settings)
    assert (run.answer, run.usage.repairs) == (answers[-1], len(answers) - 1)


def test_figure_from_the_models_knowledge_is_accepted(mode):
    run = create_scripted_agent(mode, ["8849 metres."], [get_order]).run("How high is Everest?")
    assert (run.answer, run.usage.repairs) == ("8849 metres.", 0)


def test_text_tool_model_checks_an_answer_unless_it_is_streamed():
    replies = [render_reply(answer, "text") for answer in ("At bo@x.example.", "I do not know.")]
    models = [TextToolModel(ScriptedModel(replies)).bind_tools([get_order]) for _ in range(2)]
    assert models[0].invoke("Where?").text == "I do not know."
    assert "".join(chunk.text for chunk in models[1].stream("Where?")) == "At bo@x.example."
