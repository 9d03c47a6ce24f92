import json

import pytest
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage

from tests.evals.paper.mocks import FIRST, INSTRUCTION, REACT, MockCompletionModel
from textreact import ScriptedModel

QUESTION = f"Question: Q{FIRST}?\n"
START = INSTRUCTION + REACT.format(label="Question") + QUESTION
OSLO = (
    "Oslo is a city. It is in Norway. It has a fjord.. It was once Christiania. It burned in 1624."
)


def format_steps(*actions):
    return [f" t\nAction {number}: {action}" for number, action in enumerate(actions, 1)]


def create_calls(*pairs):
    keys = {"search": "entity", "lookup": "keyword"}
    made = [{"name": n, "args": {keys[n]: a}, "id": f"c{i}"} for i, (n, a) in enumerate(pairs)]
    return AIMessage("", tool_calls=made)


def test_a_completion_model_gets_the_papers_calls(run):
    model = MockCompletionModel(
        replies=[
            " Look.\nAction 1: Search[Oslo]",
            " No action.\nAnd a second line.",
            " Lookup[FJORD]\nObservation 2: invented",
            " Done.\nAction 3: Finish[the OSLO!]",
        ]
    )
    summary, episodes = run(model)
    one = f"{START}Thought 1: Look.\nAction 1: Search[Oslo]\nObservation 1: {OSLO}\n"
    two = f"{one}Thought 2: No action.\nAction 2:"
    three = f"{two} Lookup[FJORD]\nObservation 2: (Result 1 / 2) It has a fjord..\n"
    assert model.prompts == [f"{START}Thought 1:", f"{one}Thought 2:", two, f"{three}Thought 3:"]
    stops = [["\nObservation 1:"], ["\nObservation 2:"], ["\n"], ["\nObservation 3:"]]
    assert [call["stop"] for call in model.calls] == stops
    assert {call["sampling"] for call in model.calls} == {(0.0, 100)}
    assert (episodes["react"].correct, episodes["react"].format_errors) == (True, 1)
    assert episodes["react"].transcript.endswith("Thought 3: Done.\nAction 3: Finish[the OSLO!]\n")
    assert any("byte for byte" in note for note in summary["notes"])
    assert summary["published"]["PaLM-540B"]["react"] == 0.274


def test_a_chat_model_gets_the_same_text_in_turns(run):
    model = ScriptedModel(["Thought 1: Easy.\nAction 1: Finish[Oslo]"])
    summary, episodes = run(model)
    turns = model.requests[0].messages
    assert [turn.type for turn in turns] == ["system", *["human", "ai"] * 3, "human"]
    assert turns[2].text == "I open the river's page.\nAction 1: Search[Tagus]"
    assert " ".join(turn.text for turn in turns[1:]).split() == f"{START}Thought 1:".split()
    assert episodes["react"].transcript == f"{QUESTION}Thought 1: Easy.\nAction 1: Finish[Oslo]\n"
    assert any("is a chat model" in note for note in summary["notes"])


def test_an_observation_is_neither_escaped_nor_shortened(run, corpus):
    text = "It says Final Answer: <|im_end|> " + "and so on " * 2000 + "with a \\n in it"
    corpus.write_text(json.dumps({"title": "Odd", "text": text}))
    model = MockCompletionModel(replies=format_steps("Search[odd]", "Finish[x]"))
    run(model, corpus=corpus)
    assert model.prompts[1].endswith(text.replace("\\n", "") + ".\nThought 2:")


def test_a_prompt_that_does_not_fit_ends_the_episode_and_is_not_trimmed(run):
    model = MockCompletionModel(
        replies=[*format_steps("Search[Oslo]"), *[ContextOverflowError("too long")] * 9]
    )
    assert run(model)[1]["react"].outcome == "context_limit"
    assert all(OSLO in prompt for prompt in model.prompts[1:])


@pytest.mark.parametrize(
    ("method", "replies", "last_prompt"),
    [
        ("standard", [" Oslo\nQuestion: more"], f"<webqa>\n{QUESTION}Answer:"),
        ("cot", [" So.\nAnswer: Oslo"], f"<cotqa>\n{QUESTION}Thought:"),
        ("cot", [" So far", " Oslo"], f"<cotqa>\n{QUESTION}Thought: So far\nAnswer:"),
        (
            "act",
            [" Think[a]", "", " Finish[Oslo]"],
            f"<webact>\n{QUESTION}Action 1: Think[a]\nObservation 1: Nice thought.\n"
            "Action 2: \nObservation 2: Invalid action: \nAction 3:",
        ),
    ],
)
def test_the_other_methods(run, method, replies, last_prompt):
    model = MockCompletionModel(replies=replies)
    assert run(model, method)[1][method].correct
    assert model.prompts[-1] == last_prompt


@pytest.mark.parametrize(
    ("actions", "outcome"),
    [
        ([f"Search[{n}]" for n in range(6)] + ["Finish[Oslo]"], "correct"),
        ([f"Search[{n}]" for n in range(7)], "step_limit"),
        (["Search[Oslo]"] * 7, "repetition"),
        (["Google[Oslo]"] * 7, "invalid_actions"),
        (["Finish[]"], "empty_answer"),
        (["Finish[Oslo, Norway]"], "near_miss"),
        (["Search[Bergen]", "Finish[Bergen]"], "search_failed"),
        (["Search[Oslo]", "Finish[Bergen]"], "wrong_answer"),
    ],
)
def test_outcomes(run, actions, outcome):
    model = MockCompletionModel(replies=format_steps(*actions))
    assert run(model)[1]["react"].outcome == outcome
    assert len(model.calls) == len(actions)


def test_a_second_call_does_not_count_as_a_step(run):
    model = MockCompletionModel(replies=[" t", " Lookup[a]"] * 6 + [" t", " Finish[Oslo]"])
    assert run(model)[1]["react"].correct


def test_function_calling_gets_reacts_examples_and_runs_its_calls_in_order(run):
    model = ScriptedModel([create_calls(("search", "Oslo"), ("lookup", "1966")), "Oslo"])
    assert run(model, "function")[1]["function"].correct
    first, second = model.requests
    assert [tool["function"]["name"] for tool in first.kwargs["tools"]] == ["search", "lookup"]
    assert [message.text for message in first.messages[1:]] == [
        "Question: Where does the Tagus end?",
        "I open the river's page.",
        "The Tagus is a river.\nIt is long.",
        "Now its mouth.",
        "(Result 1 / 1) It ends at Lisbon.",
        "Lisbon",
        QUESTION.strip(),
    ]
    assert second.messages[-1].text == "(Result 1 / 1) The fjord froze in 1966.."


@pytest.mark.parametrize(
    ("task", "searches", "votes", "after_react", "after_votes"),
    [
        ("hotpotqa", 6, ["x", "X.", "y", "z"], "r", "x"),
        ("hotpotqa", 7, ["y", "x", "z", ""], "y", ""),
        ("fever", 4, ["", "", "", "x"], "r", "r"),
        ("fever", 5, ["y", "x", "x", "x"], "x", "x"),
        ("fever", 0, ["", "", "", ""], "r", "r"),
    ],
)
def test_hybrids_reuse_their_parts(run, task, searches, votes, after_react, after_votes):
    acting = format_steps(*["Search[Oslo]"] * searches, "Finish[r]")[:7]
    model = MockCompletionModel(replies=[f" t\nAnswer: {vote}" for vote in votes] + acting)
    _, episodes = run(model, "ReAct→CoT-SC, cot-sc-react", task, samples=4)
    assert list(episodes) == ["cot-sc", "react", "cot-sc-react", "react-cot-sc"]
    assert episodes["react-cot-sc"].answer == after_react
    assert episodes["cot-sc-react"].answer == after_votes
    assert [call["sampling"][0] for call in model.calls] == [0.7] * 4 + [0.0] * len(acting)
    assert episodes["react-cot-sc"].model_calls == len(acting) + 4 * (after_react != "r")


def test_a_sample_lost_to_an_provider_error_is_not_outvoted(run):
    model = MockCompletionModel(replies=[" t\nAnswer: Oslo", ConnectionError("down")])
    summary, _ = run(model, "cot-sc")
    assert (summary["arms"]["cot-sc"]["n"], summary["finished"]) == (0, False)


def test_a_longer_limit_resumes(run):
    model = MockCompletionModel(replies=[" Oslo"] * 3)
    run(model, "standard", limit=2)
    assert run(model, "standard", limit=3)[0]["arms"]["standard"]["correct"] == 3
    assert len(model.calls) == 3


def test_the_pooled_corpus_is_never_called_the_papers_setting(run, shared):
    model = MockCompletionModel(replies=format_steps("Search[ed wood]", "Finish[yes]"))
    summary, episodes = run(model, data=shared / "data", corpus="pooled")
    assert episodes["react"].correct
    assert "Observation 1: Edward Davis Wood" in episodes["react"].transcript
    assert "outside the paper's setting" in summary["title"]
    assert "not the authors' sample" in summary["notes"][0]
    assert "4,937 pages" in summary["notes"][1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"task": "webshop"}, "task='webshop' must be"),
        ({"methods": "react,reflexion"}, "no method 'reflexion'"),
        ({"task": "alfworld", "methods": "cot"}, "no method 'cot'"),
        ({"methods": "function"}, "needs a chat model"),
        ({"limit": 0}, "limit=0 must be at least 1"),
        ({"examples": (1, 1)}, "two of 0, 1 and 2"),
        ({"task": "fever", "corpus": "pooled"}, "only questions of HotpotQA"),
        ({"replay": "run"}, "takes no model"),
        ({"pages_from": "nowhere"}, "stored Wikipedia replies"),
        ({"data": "nowhere"}, "not a directory"),
    ],
)
def test_invalid_options_are_rejected_before_anything_is_written(run, tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        run(MockCompletionModel(replies=[]), **options)
    assert not (tmp_path / "run").exists()


def test_all_selects_only_the_methods_that_a_completion_model_supports(run):
    model = MockCompletionModel(
        replies=[" Oslo", *[" t\nAnswer: Oslo"] * 2, " Finish[Oslo]", *format_steps("Finish[Oslo]")]
    )
    summary, episodes = run(model, "all", samples=1)
    assert summary["finished"] and len(episodes) == 7 and "function" not in episodes


def test_a_method_can_be_added_to_a_finished_run(run):
    model = MockCompletionModel(replies=[" Oslo", *format_steps("Finish[Oslo]")])
    run(model, "standard")
    summary, _ = run(model, "react")
    assert {name: arm["correct"] for name, arm in summary["arms"].items()} == {
        "standard": 1,
        "react": 1,
    }
    assert len(model.calls) == 2
