from dataclasses import asdict
from itertools import pairwise, product

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, get_buffer_string
from langchain_core.tools import StructuredTool

from tests.scripts import call, create_scripted_agent, get_last_turn, get_sent_text
from textreact import ScriptedModel, TextToolModel
from textreact.providers.base import ModelCapabilities
from textreact.styles.factory import PromptConfig, build_style
from textreact.text.toolset import Toolset
from textreact.text.types import ToolSpec

VERBS = ("get", "create", "cancel", "archive", "export", "share", "rename", "copy", "print", "lock")
NOUNS = ("invoice", "flight", "ticket", "photo", "recipe", "meeting", "playlist", "parcel", "loan")
PARAMETERS = {
    "type": "object",
    "properties": {"number": {"type": "integer", "description": "The number that identifies it."}},
    "required": ["number"],
}
SPECS = [
    ToolSpec(f"{verb}_{noun}", f"{verb.title()} one {noun}, and report the outcome.", PARAMETERS)
    for verb, noun in product(VERBS, (*NOUNS, "hotel", "contract", "survey"))
]
SCHEMAS = [{"type": "function", "function": asdict(spec)} for spec in SPECS]
TOOLS = [
    StructuredTool(
        name=spec.name, description=spec.description, args_schema=PARAMETERS, func=lambda **_: "ok"
    )
    for spec in SPECS
]


def build_request(history, specs=SPECS, **settings):
    style = build_style(
        PromptConfig(**settings), Toolset(specs), ModelCapabilities(grammar_syntax="lark")
    )
    return style.request([HumanMessage(m) if isinstance(m, str) else m for m in history], False)


def render_prompt(history, specs=SPECS, **settings):
    return get_buffer_string(build_request(history, specs, **settings).prompt)


def list_described_names(text):
    return [spec.name for spec in SPECS if f"\n{spec.name}(number: int)" in text]


def list_offered_names(agent, request):
    if agent.mode == "text":
        return list_described_names(get_sent_text(agent, request))
    return [tool["function"]["name"] for tool in agent.model.requests[request].kwargs["tools"]]


def test_a_toolset_within_the_budget_is_rendered_in_full(mode):
    long_specs = [
        ToolSpec(f"long_{index}", "Returns the entries of a directory, by name. " * 16, PARAMETERS)
        for index in range(6)
    ]
    specs = [*long_specs, *SPECS[:15]]
    expected = build_request(["Get invoice 7."], specs, mode=mode, max_tool_tokens=None)
    assert build_request(["Get invoice 7."], specs, mode=mode) == expected


def test_only_matching_tools_are_offered_and_any_tool_runs(mode):
    steps = [call("cancel_flight", number=7), call("lock_photo", number=1), "Done."]
    agent = create_scripted_agent(mode, steps, TOOLS)
    run = agent.run("Cancel the flight with the code 7.")
    assert [step.observations for step in run.steps] == [["ok"], ["ok"], []]
    offered = list_offered_names(agent, 0)
    assert "cancel_flight" in offered and "lock_photo" not in offered and len(offered) < 25
    assert list_offered_names(agent, 2) == offered


def test_the_grammar_admits_every_tool():
    grammar = build_request(["Cancel flight 7."]).grammar
    assert all(name in grammar for name in ["find_tools", *(spec.name for spec in SPECS)])


def test_a_search_offers_more_tools_and_is_not_a_repair(mode):
    steps = [
        [call("find_tools", query="lock photo"), call("get_flight", number=7)],
        call("lock_photo", number=1),
        "Done.",
    ]
    agent = create_scripted_agent(mode, steps, TOOLS, max_repairs=0)
    run = agent.run("Cancel flight 7.")
    assert (run.status, run.usage.tool_calls, run.usage.repairs) == ("answered", 1, 0)
    assert ["lock_photo" in list_offered_names(agent, i) for i in range(3)] == [False, True, True]


def test_endless_searches_end_the_run(mode):
    agent = create_scripted_agent(mode, [call("find_tools", query="zzz")] * 20, TOOLS)
    assert agent.run("Cancel flight 7.").status == "repair_limit"
    assert "export_survey" in get_last_turn(agent)
    assert len(list_offered_names(agent, -1)) < 25


@pytest.mark.parametrize("action", [call("lock_photo", number="x"), call("photo_lock", number=1)])
def test_a_wrong_call_is_repaired_with_the_signature(mode, action):
    agent = create_scripted_agent(mode, [action, "Done."], TOOLS)
    agent.run("Cancel flight 7.")
    repair = get_last_turn(agent)
    assert repair.count("# Lock one photo, and report the outcome.\nlock_photo(number: int)") == 1
    assert "export_survey" not in repair
    assert "lock_photo" in list_offered_names(agent, -1)


@pytest.mark.parametrize("question", ["取消我的航班", "Storniere bitte meinen Flug 7.", "", "?"])
def test_a_first_question_without_a_match_gets_every_name(question):
    prompt = render_prompt([question])
    assert all(spec.name in prompt for spec in SPECS)
    assert "export_survey" not in render_prompt(["Cancel flight 7.", AIMessage("Ok."), question])


def test_a_follow_up_prefers_the_subject_of_the_previous_question(mode):
    history = [HumanMessage("Survey 7?"), AIMessage("It is open."), HumanMessage("Cancel it.")]
    agent = create_scripted_agent(mode, ["Ok."] * 2, TOOLS, max_tool_tokens=100)
    agent.run(history[-1:])
    agent.run(history)
    assert ["cancel_survey" in list_offered_names(agent, i) for i in (0, 1)] == [False, True]


def test_each_prompt_extends_the_last_for_a_client_that_drops_metadata():
    replies = [
        "Action: cancel_flight(number=7)",
        "Action: lock_photo(number=1)",
        "Final Answer: Done.",
        "Final Answer: Which?",
        "Final Answer: No.",
    ]
    model, history = ScriptedModel(replies), []
    for question in "Cancel flight 7.", "Export the recipe.", "Cancel flight 7.":
        history.append(HumanMessage(question))
        while history[-1].type != "ai":
            reply = TextToolModel(model).bind_tools(SCHEMAS).invoke(history)
            history.append(AIMessage(reply.text, tool_calls=reply.tool_calls))
            history += [ToolMessage("ok", tool_call_id=item["id"]) for item in reply.tool_calls]
    prompts = [get_buffer_string(request.messages) for request in model.requests]
    assert len(prompts) == 5
    assert all(later.startswith(earlier) for earlier, later in pairwise(prompts))
    for name in "cancel_flight", "lock_photo", "export_recipe":
        assert prompts[-1].count(f"{name}(number: int)") == 1


@pytest.mark.parametrize("tool_choice", ["auto", "required"])
def test_a_search_does_not_reach_the_caller(tool_choice):
    model = ScriptedModel(['Action: find_tools("lock photo")', "Action: lock_photo(1)"])
    bound = TextToolModel(model).bind_tools(SCHEMAS, tool_choice=tool_choice)
    [chunk] = bound.stream("Cancel flight 7.")
    assert [item["name"] for item in chunk.tool_calls] == ["lock_photo"]
    assert "export_survey" not in get_buffer_string(model.requests[0].messages)


def test_the_answer_tool_is_always_described():
    model = ScriptedModel(["Action: Verdict(3)"])
    response_format = {"json_schema": {"name": "Verdict", "schema": PARAMETERS}}
    bound = TextToolModel(model).bind_tools(SCHEMAS, response_format=response_format)
    assert bound.invoke("Cancel flight 7.").text == '{"number": 3}'
    assert "Verdict(number: int)" in get_buffer_string(model.requests[0].messages)


def test_a_tool_may_have_the_name_of_the_search_tool():
    own_tool = TOOLS[0].model_copy(update={"name": "find_tools"})
    agent = create_scripted_agent("text", [call("find_tools", number=1), "Ok."], [own_tool, *TOOLS])
    assert agent.run("Cancel flight 7.").steps[0].observations == ["ok"]
    assert "find_tools_2(query: str)" in get_sent_text(agent)


@pytest.mark.parametrize("question", ["Show the wind speed.", "Use readWindSpeed.", "今天的风速"])
def test_camel_case_and_unspaced_scripts_match(question):
    spec = ToolSpec("readWindSpeed", "查询风速", PARAMETERS)
    assert "readWindSpeed(number: int)" in render_prompt([question], [*SPECS, spec])


def test_the_budget_must_be_positive():
    with pytest.raises(ValueError, match="max_tool_tokens must be"):
        PromptConfig(max_tool_tokens=0)
