import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.text.corpus import CASES, TOOLS, shuffled_replies
from textreact.text import stream
from textreact.text.parsing.parser import parse
from textreact.text.stream import StreamParser


def parse_chunks(chunks, *, stop_when_done=True):
    """Return the text of each delta kind, the deltas emitted before `close`, and the reply."""
    parser, early = StreamParser(TOOLS), []
    for chunk in chunks:
        early += parser.feed(chunk)
        if parser.done and stop_when_done:
            break
    late, reply = parser.close()
    kinds = ("thought", "action", "answer")
    return {k: "".join(d.text for d in early + late if d.kind == k) for k in kinds}, early, reply


@pytest.mark.parametrize("kind", sorted({case.id.rpartition("-")[0] for case in CASES}))
def test_stopping_when_done_gives_the_same_reply(kind):
    for case in CASES:
        if case.id.rpartition("-")[0] == kind:
            texts, _, reply = parse_chunks(re.findall(r"(?s) ?\w{1,4}|.", case.text))
            assert reply == parse(case.text, TOOLS), case.id
            assert reply.error or texts["answer"] == (reply.final or ""), case.id


@settings(derandomize=True, deadline=None, max_examples=150)
@given(shuffled_replies, st.integers(1, 9))
def test_any_split_gives_the_same_reply(text, size):
    chunks = [text[i : i + size] for i in range(0, len(text), size)]
    assert parse_chunks(chunks, stop_when_done=False)[2] == parse(text, TOOLS)


def test_deltas_come_early_and_carry_no_labels():
    texts, early, _ = parse_chunks(
        "**Thought:** I know it.\nFinal Answer: It is <b>four</b>, I think"
    )
    assert texts == {"thought": "I know it.", "action": "", "answer": "It is <b>four</b>, I think"}
    assert "".join(delta.text for delta in early) == "I know it.It is <b>four</b>, I think"


@pytest.mark.parametrize("stop_marker", ["\nObservation:", "\nFinal Answer: a\n", "<|im_end|>\n"])
def test_done_is_set_at_the_first_stop_marker(stop_marker):
    parser = StreamParser(TOOLS)
    parser.feed('Action: wiki("a")\nAction: wiki("b")')
    assert not parser.done
    assert [delta.text for delta in parser.feed(stop_marker)] == ['wiki("a")\nwiki("b")']
    assert parser.done


def test_step_drafted_in_a_template_opened_reasoning_block_is_not_final():
    parser = StreamParser(TOOLS, chat_model=True)
    parser.feed('Maybe this.\nAction: calc("1")\nObservation: 1\n')
    assert not parser.done
    parser.feed('No.\n</think>\nAction: wiki("a")')
    assert [action.tool for action in parser.close()[1].actions] == ["wiki"]


@pytest.mark.parametrize("introduction", ["", "One moment.\n"])
@pytest.mark.parametrize(
    "markup",
    [
        '<tool_call>{"name": "wiki", "arguments": {"title": "a"}}',
        'wiki(title="a")',
        "[[CALL wiki]]",
    ],
)
def test_call_markup_in_an_answer_is_not_streamed(introduction, markup):
    texts, _, reply = parse_chunks(f"Final Answer: {introduction}{markup}")
    assert reply.error.kind == "malformed"
    assert texts["answer"] == introduction.strip()


def test_the_token_limit_is_passed_on():
    parser = StreamParser(TOOLS)
    parser.feed("Action: wiki\nAction Input: Lake")
    assert parser.close(truncated=True)[1].error.kind == "truncated"


def test_a_long_reply_is_not_read_again_at_every_chunk(monkeypatch):
    lengths, parser_class = [], stream.ReplyParser

    def create_parser(text, *args, **kwargs):
        lengths.append(len(text))
        return parser_class(text, *args, **kwargs)

    monkeypatch.setattr(stream, "ReplyParser", create_parser)
    texts, _, reply = parse_chunks(["Final Answer: " + "word " * 20_000, *["word "] * 100_000])
    assert texts["answer"] == reply.final
    assert sum(lengths) < 20 * len(reply.final)


@pytest.mark.parametrize(
    "template", ["Thought: {}\nFinal Answer: {}", 'Thought: {}\nAction: wiki(title="{}")']
)
def test_plain_words_are_streamed_without_a_parse(monkeypatch, template):
    parse_count, parser_class = 0, stream.ReplyParser

    def create_parser(*args, **kwargs):
        nonlocal parse_count
        parse_count += 1
        return parser_class(*args, **kwargs)

    monkeypatch.setattr(stream, "ReplyParser", create_parser)
    words = "The lake is deep" + ", and it is cold" * 10
    _, early, reply = parse_chunks(re.findall(r"\s*\w+|\s*\W", template.format(words, words)))
    assert "".join(delta.text for delta in early) == words + (reply.final or "")
    assert len(early) > 45
    assert parse_count < 12


def test_words_after_an_ambiguous_label_are_not_streamed():
    text = "Final Answer: it is very deep\nObservation: it is very deep and cold\nFinal Answer: no"
    texts, _, reply = parse_chunks(re.findall(r"\s*\w+|\s*\W", text))
    assert texts["answer"] == reply.final == "it is very deep"
