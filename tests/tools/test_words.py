import pytest

from textreact.tools.words import word_count


@pytest.mark.parametrize(
    ("text", "count"),
    [("", 0), (" one\ttwo\nthree ", 3), ("It's well-known - 3.5 km", 4), ("yes—no", 2)],
)
def test_word_count(text, count):
    assert word_count.invoke({"text": text}) == count
