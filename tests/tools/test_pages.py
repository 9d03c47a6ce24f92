from hypothesis import given, settings
from hypothesis import strategies as st

from textreact.tools.pages import split_passages, split_sentences


def test_initials_titles_and_decimals_do_not_end_a_sentence():
    text = "Dr. J. Moss paid 3.5 kr. for it. Why? Nobody knows.\nNext line"
    expected = ["Dr. J. Moss paid 3.5 kr. for it.", "Why?", "Nobody knows.", "Next line"]
    assert split_sentences(text) == expected


def test_passages_break_between_sentences():
    assert split_passages("One two. Three four. Five six.", 22) == [
        "One two. Three four.",
        "Five six.",
    ]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("aB. \n\r\t。"), st.integers(1, 12))
def test_passages_fit_and_lose_nothing(text, max_chars):
    passages = split_passages(text, max_chars)
    assert all(len(piece) <= max_chars for piece in passages)
    assert "".join("".join(passages).split()) == "".join(text.split())
