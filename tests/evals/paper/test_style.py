import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage

from textreact.evals.paper.style import AlfworldStyle, AnswerStyle, StepStyle, parse_action

REACT = StepStyle("", chat=False, has_thoughts=True)
COT = AnswerStyle("", chat=False, has_thoughts=True, label="Claim")


def parse_reply(style, text):
    return style.reader([HumanMessage("Claim: x")]).close(AIMessage(text), False)[1]


def join_pieces(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=8).map("".join)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    join_pieces("\nAction 1: ", "\nAction 1:", "\nAction 11: ", "\nAnswer:", "\n", "\r", " ", "a")
)
def test_a_step_is_a_reply_that_splits_in_exactly_two(text):
    parts, reply = text.strip().split("\nAction 1: "), parse_reply(REACT, text)
    if len(parts) == 2:
        assert [reply.thought, reply.actions[0].args["action"]] == parts
    else:
        assert reply.error and reply.thought == text.strip().split("\n")[0]


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("Search[Oslo]", ("search", "Oslo")),
        ("lookup[ a [b] c ]", ("lookup", " a [b] c ")),
        ("Finish[]", ("finish", "")),
        ("Finish[a]\nFinish[b]", ("finish", "a]\nFinish[b")),
        ("Search[search[a]]", ("search", "search[a]")),
        ("Think[hm]", ("think", "hm")),
        ("\nfinish[a]", ("finish", "a")),
        ("\nFinish[a]", ("invalid", "Finish[a]")),
        ("SEARCH[Oslo]", ("invalid", "sEARCH[Oslo]")),
        ("Search [Oslo]", ("invalid", "search [Oslo]")),
        ("Search[Oslo].", ("invalid", "search[Oslo].")),
        ("Search[", ("invalid", "search[")),
        ("", ("invalid", "")),
    ],
)
def test_actions(action, expected):
    assert parse_action(action) == expected


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (" So.\nAnswer:REFUTES", "REFUTES"),
        (" So.\nMore.\nAnswer: a \nAnswer: b\nAction 1: c", "a"),
        (" So.\nAnswer:", ""),
        (" So.\n\nClaim: other\nThought: t\nAnswer: b", None),
    ],
)
def test_a_chain_of_thought_ends_at_its_first_answer(text, answer):
    assert parse_reply(COT, text).final == answer


def test_what_follows_the_stop_is_dropped_when_the_provider_does_not_stop():
    reply = parse_reply(REACT, " t\nAction 1: Search[a]\nObservation 1: x\nAction 1: Finish[b]")
    assert reply.actions[0].args == {"action": "Search[a]"}


@pytest.mark.parametrize(("chat", "action"), [(True, "look"), (False, "> look")])
def test_only_a_chat_model_may_write_the_cue_again(chat, action):
    reply = parse_reply(AlfworldStyle("", chat=chat), "> look\nYou see nothing.")
    assert reply.actions[0].args == {"action": action}
