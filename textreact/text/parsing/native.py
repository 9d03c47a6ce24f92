"""Parse the content of a function-calling reply, in which a server may leave tool calls as text."""

from textreact.text.parsing.call_detection import reject_call_markup
from textreact.text.parsing.errors import ParseException
from textreact.text.parsing.grammar import (
    find_child,
    get_end,
    get_kind,
    get_start,
    get_terminal,
    is_closed,
)
from textreact.text.parsing.parser import ReplyParser
from textreact.text.toolset import Toolset
from textreact.text.types import Reply

_REACT_LABELS = frozenset(
    ("THOUGHT", "ACTION", "INLINE_ACTION", "NO_ACTION", "INPUT", "FINAL", "LIKELY_FINAL")
)


def parse_native_content(text: str, toolset: Toolset, truncated: bool = False) -> Reply:
    """Parse `text`, the content of a message without native tool calls.

    Call markup gives actions, or an error if it cannot be read. Any other text is the answer,
    unchanged except that a leading reasoning block becomes the thought. ReAct labels have no
    meaning. Set `truncated` if the model reached its token limit.
    """
    if truncated:
        return Reply(error=ParseException("token_limit", len(text)).error, text=text)
    parser = ReplyParser(text, toolset, disabled_terminals=_REACT_LABELS)
    reply = parser.build_reply(truncated=False)
    if _is_call_attempt(parser, reply):
        return reply
    try:
        thought, answer = _split_reasoning(parser)
        if not answer.strip():
            raise ParseException("empty_reply")
        reject_call_markup(answer, toolset)
    except ParseException as exception:
        return Reply(error=exception.error, text=text)
    return Reply(thought, final=answer, text=text)


def _is_call_attempt(parser: ReplyParser, reply: Reply) -> bool:
    """Whether the parser's step is a tool call, valid or not, rather than data or source code."""
    if not parser.step or reply.final is not None:
        return False
    action = parser.step[0]
    markup = parser.text[get_start(action) : get_end(action)]
    if _starts_with_special_tag(markup) or get_terminal("NATIVE_JSON_CALL").match(markup):
        return True
    if get_kind(action.children[0]) == "UNLABELLED" and not find_child(action, "json_call"):
        is_tool_fence = parser.text.endswith("```tool_code\n", 0, get_start(action))
        if any(get_kind(part) == "FENCE" for part in parser.selection.before):
            return is_tool_fence
    return bool(reply.actions or (reply.error and reply.error.tool))


def _split_reasoning(parser: ReplyParser) -> tuple[str, str]:
    """Return the leading reasoning block of a model family, if any, and the text after it."""
    parts = (part for part in parser.selection.before if get_kind(part) not in ("SPACE", "MARKUP"))
    first = next(parts, None)
    if first is None or get_kind(first) != "thinking":
        return "", parser.text
    opening_tag = find_child(first, "THINK_OPEN")
    if opening_tag and not _starts_with_special_tag(opening_tag):
        return "", parser.text  # A user may ask for <analysis> or <reasoning> sections.
    if opening_tag and not is_closed(first):
        raise ParseException("unclosed_reasoning", len(parser.text))
    rest = parser.text[get_end(first) :]
    header = get_terminal("ANSWER_PREFIX").match(rest)
    thought = find_child(first, "THINKING", "OPENED_THINKING") or ""
    return thought.strip(), rest[header.end() if header else 0 :]


def _starts_with_special_tag(text: str) -> bool:
    """Whether `text` starts with markup that ordinary documents do not contain."""
    return any(get_terminal(name).match(text) for name in ("CHAT_TOKEN", "FORGED_TAG"))
