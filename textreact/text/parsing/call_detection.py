"""Detect text that looks like a call of an offered tool, in a syntax that the grammar lacks."""

import re

from textreact.text.parsing.errors import ParseException
from textreact.text.parsing.grammar import MAX_TOKENS, create_size_error, get_terminal
from textreact.text.toolset import ToolBinder, Toolset

_CHARS_BEFORE = 80
_CHARS_AFTER = 300
_TOKENS_PER_NAME = 10  # The cost of examining one name, as a share of MAX_TOKENS.


def reject_call_markup(text: str, toolset: Toolset, *, is_labelled_answer: bool = False) -> None:
    """Raise `ParseException` if a tool name in `text` is surrounded by call syntax.

    An answer that the model labelled as such may quote a call in a code block or a sentence.
    """
    name_count = 0
    for is_code, offset, segment in _split_code_blocks(text):
        if is_labelled_answer:
            if is_code:
                continue
            segment = get_terminal("QUOTED_CALL").sub(lambda found: " " * len(found[0]), segment)
        for found in toolset.name_pattern.finditer(segment):
            name_count += 1
            if name_count * _TOKENS_PER_NAME > MAX_TOKENS:
                raise create_size_error(offset + found.start())
            tool = toolset.find(found[0])
            before = segment[max(found.start() - _CHARS_BEFORE, 0) : found.start()]
            after = segment[found.end() : found.end() + _CHARS_AFTER]
            if tool and _is_call(tool, before, after, is_code):
                raise ParseException("unreadable_call", offset + found.start(), tool=tool.name)


def _split_code_blocks(text: str) -> list[tuple[bool, int, str]]:
    """Split `text` into (is a code block, offset, text) segments."""
    segments, position = [], 0
    for block in get_terminal("CODE_BLOCK").finditer(text):
        segments.append((False, position, text[position : block.start()]))
        segments.append((True, block.start(), block[0]))
        position = block.end()
    return [*segments, (False, position, text[position:])]


def _is_call(tool: ToolBinder, before: str, after: str, is_code: bool) -> bool:
    if get_terminal("CALL_MARKER").search(before) and not get_terminal("PROSE_AFTER").match(after):
        return True
    if after.startswith(("(", "[")) and get_terminal("ACTION_BEFORE").search(before):
        return True
    if get_terminal("FUNCTION_ARGUMENTS").match(after):
        # Source code may call a function that has the name of a tool.
        is_only_statement = get_terminal("CODE_BLOCK_START").fullmatch(before)
        return bool(is_only_statement) if is_code else _is_call_statement(before, after)
    has_name_key = bool(get_terminal("NAME_KEY").search(before))
    if get_terminal("ARGUMENTS_KEY").match(after) or (
        has_name_key and get_terminal("ARGUMENTS_KEY_BEFORE").search(before)
    ):
        return True
    if not is_code and get_terminal("TAG_AT_LINE_START").search(before):
        return bool(re.match(r'"?(?: ?/?>| [\w-]+=)', after))
    return _has_named_argument(tool, after, has_name_key)


def _is_call_statement(before: str, after: str) -> bool:
    """Whether `name(...)` stands on its own line, or has keyword arguments and ends the line."""
    call = get_terminal("CALL_TO_LINE_END").match(after)
    return bool(call and (call["keyword"] or get_terminal("STATEMENT_START").search(before)))


def _has_named_argument(tool: ToolBinder, after: str, has_name_key: bool) -> bool:
    """Whether markup, rather than prose, leads from the tool's name to one of its parameters."""
    keys = get_terminal("PARAMETER_KEY").finditer(after)
    key = next((key for key in keys if key["name"] in tool.types), None)
    if key is None or get_terminal("PROSE_SEPARATOR").search(after, 0, key.start()):
        return False
    if has_name_key:
        return True
    # An object that also has other keys is data about the tool's subject.
    members = re.split("[{}]", after[key.end() :], maxsplit=1)[0]
    is_data = any(name not in tool.types for name in re.findall(r'"(\w+)"\s*:', members))
    return not is_data and bool(get_terminal("MARKUP_SEPARATOR").search(after, 0, key.end()))
