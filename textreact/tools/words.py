"""The `word_count` tool."""

from langchain_core.tools import tool

from textreact.tools.annotations import annotate_tool


@annotate_tool(read_only=True)
@tool
def word_count(text: str) -> int:
    """Count the words in a text."""
    # A token without a letter or digit, such as a dash, is not counted.
    return sum(any(map(str.isalnum, token)) for token in text.replace("—", " ").split())
