import asyncio
import operator
from functools import reduce

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.exceptions import (
    IncompleteStreamError,
    ModelAuthenticationError,
    ModelRateLimitError,
    OutputParserException,
)
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from pydantic import BaseModel

from tests.providers import wire
from tests.scripts import add, call, render_reply
from textreact import ScriptedModel, TextToolModel
from textreact.providers.detection import ModelCapabilities
from textreact.text.decoding import decoding_grammar
from textreact.text.prompting.templates import render_notice
from textreact.tools.conversion import as_tool, get_tool_spec

ADD = "Thought: I should add.\nAction: add(1, 2)"
ANSWER = "Thought: I know it.\nFinal Answer: It is 3."
ADDED = [
    HumanMessage("1 + 2?"),
    AIMessage("", tool_calls=[{"name": "add", "args": {"a": 1, "b": 2}, "id": "1"}]),
    ToolMessage("3", tool_call_id="1"),
]


class City(BaseModel):
    """A city."""

    name: str
    people: int


def shout(text: str) -> str:
    """Say it loudly."""
    return text.upper()


def create_model(*replies, **settings):
    return TextToolModel(ScriptedModel(replies), **{"examples": [], **settings})


def get_prompt(model, request=-1):
    return "\n".join(message.text for message in model.model.requests[request].messages)


def list_calls(message):
    return [(call["name"], call["args"]) for call in message.tool_calls]


def build_counted_reply(text, tokens):
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    return AIMessage(text, usage_metadata=usage, response_metadata={"model_name": "small"})


def build_truncated_reply(text):
    return AIMessage(text, response_metadata={"finish_reason": "length"})


async def collect_chunks(chunks):
    return [chunk async for chunk in chunks]


DRIVERS = {
    "invoke": lambda model, *args, **kwargs: model.invoke(*args, **kwargs),
    "ainvoke": lambda model, *args, **kwargs: asyncio.run(model.ainvoke(*args, **kwargs)),
    "stream": lambda model, *args, **kwargs: reduce(operator.add, model.stream(*args, **kwargs)),
    "astream": lambda model, *args, **kwargs: reduce(
        operator.add, asyncio.run(collect_chunks(model.astream(*args, **kwargs)))
    ),
}


@pytest.fixture(params=DRIVERS)
def reply(request):
    return DRIVERS[request.param]


def test_action_is_a_tool_call_and_no_text(reply):
    model = create_model(f"{ADD}\nObservation: 4\nFinal Answer: 4")
    message = reply(model.bind_tools([add]), "1 + 2?")
    assert (message.content, list_calls(message)) == ("", [("add", {"a": 1, "b": 2})])
    assert message.response_metadata["finish_reason"] == "tool_calls"
    assert message.response_metadata["textreact"]["thought"] == "I should add."
    assert "tools" not in model.model.requests[0].kwargs


def test_answer_is_the_content(reply):
    model = create_model(ANSWER)
    message = reply(model.bind_tools([add]), [SystemMessage("Be brief."), *ADDED])
    assert (message.content, message.tool_calls) == ("It is 3.", [])
    assert "Action: add(a=1, b=2)\nObservation: 3" in get_prompt(model)
    assert "Be brief." in model.model.requests[0].messages[0].text


@pytest.mark.parametrize("dialect", ["call", "action-input", "bracket", "json"])
def test_model_sees_its_step_again_in_the_dialect(dialect):
    step = render_reply(call("add", a=1, b=2), "text", dialect)
    model = create_model(step, ANSWER, dialect=dialect)
    asked = model.bind_tools([add]).invoke("1 + 2?")
    model.bind_tools([add]).invoke(["1 + 2?", asked, as_tool(add).invoke(asked.tool_calls[0])])
    assert step in get_prompt(model)


def test_message_that_is_edited_in_place_is_sent_as_edited():
    model, question = create_model(ANSWER, ANSWER), HumanMessage("1 + 2?")
    model.bind_tools([add]).invoke([question])
    question.content = "2 + 1?"
    model.bind_tools([add]).invoke([question])
    assert "2 + 1?" in get_prompt(model)


def test_repeat_notice_is_sent_once():
    model = create_model(ANSWER, "Action: add(1)", ANSWER)
    model.bind_tools([add]).invoke(ADDED)
    assert render_notice("repeat") not in get_prompt(model)
    model.bind_tools([add]).invoke([*ADDED, *ADDED[1:]])
    assert (
        get_prompt(model, 1).count(render_notice("repeat"))
        == get_prompt(model, 2).count(render_notice("repeat"))
        == 1
    )


def test_parallel_calls_have_their_own_ids_and_can_be_forbidden(reply):
    both = f'{ADD}\nAction: shout("é")'
    message = reply(create_model(both).bind_tools([add, shout]), "Go")
    assert list_calls(message) == [("add", {"a": 1, "b": 2}), ("shout", {"text": "é"})]
    assert len({call["id"] for call in message.tool_calls}) == 2
    single = create_model(both).bind_tools([add, shout], parallel_tool_calls=False)
    assert list_calls(reply(single, "Go")) == [("add", {"a": 1, "b": 2})]


def test_huge_integer_stays_exact(reply):
    message = reply(create_model(f"Action: add({10**30 + 1}, 2)").bind_tools([add]), "Go")
    assert list_calls(message) == [("add", {"a": 10**30 + 1, "b": 2})]


def test_request_without_tools_passes_through(reply):
    model = create_model("Thought: is a label.\nObservation: so is this.")
    message = reply(model, "Name two labels.", temperature=0.5)
    assert message.content == "Thought: is a label.\nObservation: so is this."
    assert get_prompt(model) == "Name two labels."
    assert model.model.requests[0].kwargs == {"temperature": 0.5}


def test_history_of_calls_is_text_even_without_tools():
    model = create_model(ANSWER)
    assert model.invoke(ADDED).content == "It is 3."
    assert {message.type for message in model.model.requests[0].messages} <= {
        "system",
        "human",
        "ai",
    }


def test_completion_model_calls_tools(reply):
    model = TextToolModel(FakeListLLM(responses=[ADD]))
    assert list_calls(reply(model.bind_tools([add]), "1 + 2?")) == [("add", {"a": 1, "b": 2})]


def test_repair_is_invisible_but_counted_once(reply):
    model = create_model(build_counted_reply("Action: add(1)", 10), build_counted_reply(ADD, 20))
    with get_usage_metadata_callback() as meter:
        message = reply(model.bind_tools([add]), "1 + 2?")
    assert (message.content, list_calls(message)) == ("", [("add", {"a": 1, "b": 2})])
    assert "Action: add(1)" in get_prompt(model)
    assert message.usage_metadata["total_tokens"] == 32
    assert meter.usage_metadata["small"]["total_tokens"] == 32


@pytest.mark.parametrize("bad", ["Action: subtract(1, 2)", "Thought: Hm.", ""])
def test_repairs_end_in_an_exception(reply, bad):
    model = create_model(*[bad] * 5, max_repairs=2)
    with pytest.raises(OutputParserException, match="No usable reply in 3 tries"):
        reply(model.bind_tools([add]), "1 - 2?")
    assert len(model.model.requests) == 3


def test_prose_that_comes_twice_is_the_answer(reply):
    assert reply(create_model("Hello!", "Hello!").bind_tools([add]), "Hi").content == "Hello!"


def test_outage_is_retried_and_a_refusal_is_raised(reply, no_backoff):
    model = create_model(ModelRateLimitError("busy"), ANSWER, ModelAuthenticationError("bad key"))
    assert reply(model.bind_tools([add]), "Go").content == "It is 3."
    with pytest.raises(ModelAuthenticationError):
        reply(model.bind_tools([add]), "Go")


def test_answer_streams_before_the_model_has_finished():
    chunks = create_model("Final Answer: one two three four five").bind_tools([add]).stream("Count")
    texts = [chunk.content for chunk in chunks]
    assert "".join(texts) == "one two three four five"
    assert len(list(filter(None, texts))) >= 4


def test_cut_off_answer_is_repaired_unless_it_has_been_streamed():
    replies = build_truncated_reply("Final Answer: one two three four"), ANSWER
    assert create_model(*replies).bind_tools([add]).invoke("Go").content == "It is 3."
    with pytest.raises(IncompleteStreamError, match="token limit"):
        list(create_model(*replies).bind_tools([add]).stream("Go"))


@pytest.mark.parametrize(
    ("stop", "answer"),
    [(["two three"], "one "), (["four", " two"], "one"), (["fourth"], "one two three four")],
)
def test_stop_ends_the_answer(reply, stop, answer):
    script = "Thought: Say two three.\nFinal Answer: one two three four"
    assert reply(create_model(script).bind_tools([add]), "Count", stop=stop).content == answer
    assert reply(create_model(script, stop=stop).bind_tools([add]), "Count").content == answer


def test_stop_does_not_reach_an_action():
    model = create_model(ADD)
    assert model.bind_tools([add]).invoke("Go", stop=[","]).tool_calls
    assert not model.model.requests[0].stop


@pytest.mark.parametrize("choice", ["any", "required", True, "add", {"type": "any"}])
def test_required_call_is_never_replaced_by_an_answer(reply, choice):
    model = create_model(ANSWER, "Three.", "Three.", ADD)
    message = reply(model.bind_tools([add], tool_choice=choice), "1 + 2?")
    assert (message.content, list_calls(message)) == ("", [("add", {"a": 1, "b": 2})])


@pytest.mark.parametrize("choice", ["shout", {"type": "function", "function": {"name": "shout"}}])
def test_named_choice_refuses_other_tools(choice):
    model = create_model(ADD, 'Action: shout("a")')
    message = model.bind_tools([add, shout], tool_choice=choice).invoke("Go")
    assert list_calls(message) == [("shout", {"text": "a"})]


def test_choice_none_refuses_a_call(reply):
    message = reply(create_model(ADD, ANSWER).bind_tools([add], tool_choice="none"), "1 + 2?")
    assert (message.content, message.tool_calls) == ("It is 3.", [])


@pytest.mark.parametrize(
    ("choice", "allow", "opening"), [("any", "action", ""), ("none", "answer", "I will answer")]
)
def test_choice_narrows_the_grammar(monkeypatch, choice, allow, opening):
    capabilities = ModelCapabilities(grammar_syntax="lark")
    monkeypatch.setattr(
        "textreact.generation.endpoint.get_capabilities", lambda model: capabilities
    )
    grammar = decoding_grammar(
        [get_tool_spec(as_tool(add))], "call", allow=allow, chat_model=True, opening=opening
    )
    for constrain, expected in [(True, grammar), (False, None)]:
        model = create_model(ADD if choice == "any" else ANSWER, constrain=constrain)
        model.bind_tools([add], tool_choice=choice).invoke("Go")
        assert model.model.requests[0].kwargs.get("grammar") == expected


def test_structured_output_is_repaired_until_it_fits():
    replies = 'Action: City(name="Oslo", people="many")', 'Action: City("Oslo", 700000)'
    city = City(name="Oslo", people=700000)
    assert create_model(*replies).with_structured_output(City).invoke("Oslo?") == city
    by_schema = create_model(*replies).with_structured_output(
        City.model_json_schema(), include_raw=True
    )
    assert by_schema.invoke("Oslo?")["parsed"] == city.model_dump()


def test_structured_output_is_shown_no_made_up_values():
    model = create_model('Action: City("Oslo", 700000)', examples=None)
    model.with_structured_output(City).invoke("Oslo?")
    assert [message.type for message in model.model.requests[0].messages] == ["system", "human"]


def test_name_is_loaded_with_its_settings():
    with wire.serve([]) as server:
        model = TextToolModel("openai:small", base_url=server.url, max_tokens=7)
    assert (model.model_name, model.model.max_tokens) == ("small", 7)


def test_cache_key_includes_the_dialect():
    cache = InMemoryCache()
    for dialect, answer in [("call", "1"), ("json", "2")]:
        model = create_model(f"Final Answer: {answer}", dialect=dialect, cache=cache).bind_tools(
            [add]
        )
        assert [model.invoke("Go").content for _ in range(2)] == [answer, answer]


def test_invalid_arguments_raise_clear_errors():
    with pytest.raises(ValueError, match="tool_choice='sum'"):
        create_model().bind_tools([add], tool_choice="sum")
    with pytest.raises(ValueError, match="tool_choice='any'"):
        create_model().bind_tools([], tool_choice="any")
    with pytest.raises(ValueError, match="Two tools"):
        create_model().bind_tools([add, add]).invoke("Go")
    with pytest.raises(ValueError, match="no messages"):
        create_model().invoke([])
    with pytest.raises(ValueError, match="needs a schema"):
        create_model().invoke("Go", response_format={"type": "json_object"})
    with pytest.raises(ValueError, match="dialect"):
        create_model(dialect="xml")
    with pytest.warns(UserWarning, match="ignores temperature"):
        create_model(temperature=1)
