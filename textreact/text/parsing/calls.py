"""Convert one action node into tool calls, or into the answer that it contains."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from lark import Token, Tree

from textreact.text.parsing.binding import bind_text
from textreact.text.parsing.elements import read_elements
from textreact.text.parsing.errors import ParseException, annotate_error
from textreact.text.parsing.grammar import find_child, get_end, get_kind, get_start, get_terminal
from textreact.text.parsing.inputs import read_input, require_closed
from textreact.text.parsing.json_calls import JsonCall, is_wrapped_answer, to_answer_text
from textreact.text.parsing.values import read_arguments, read_value
from textreact.text.toolset import ToolBinder, Toolset
from textreact.text.types import Action

ActionOrAnswer = Action | str
"""A call of a tool, or the text of an answer."""


class NotACallError(ParseException):
    """The text names no tool. Without an action label, it is ordinary data in prose."""


class CallReader:
    def __init__(self, text: str, toolset: Toolset) -> None:
        self.text = text
        self.toolset = toolset
        self._cache: dict[int, list[ActionOrAnswer]] = {}
        self.thought = ""
        """The value of the "thought" key of a JSON call, if any."""

    def read(self, action: Tree[Token]) -> list[ActionOrAnswer]:
        """Return the calls in `action`, up to the first answer, or raise `ParseException`."""
        if id(action) not in self._cache:
            self._cache[id(action)] = self._read_and_validate(action)
        return self._cache[id(action)]

    def _read_and_validate(self, action: Tree[Token]) -> list[ActionOrAnswer]:
        calls: list[ActionOrAnswer] = []
        for call in self._iterate_calls(action):
            calls.append(call)
            if isinstance(call, str):
                break
        if not calls:
            is_last = get_terminal("REPLY_END").match(self.text, get_end(action))
            key = "ends_before_tool_name" if is_last else "missing_tool_name"
            raise NotACallError(key, get_end(action))
        opened = (find_child(action, "CALL_PREFIX") or "").count("[")
        is_open = opened > (find_child(action, "CALL_SUFFIX") or "").count("]")
        if is_open and not find_child(action, "named"):
            raise ParseException("unclosed_action", get_end(action))
        if get_kind(action.children[0]) == "CALL_TAG":
            self._check_tagged_call(action)
        if trailing_code := find_child(action, "TRAILING_CODE"):
            raise ParseException("trailing_code", get_start(trailing_code))
        return calls

    def _check_tagged_call(self, action: Tree[Token]) -> None:
        """Reject call markup in which part of the arguments would be ignored or misread."""
        named, end = find_child(action, "named"), get_end(action)
        if named is None:
            return
        input_node = find_child(named, "input")
        if input_node:  # The text after a colon is a call id.
            is_invalid = input_node.children[0] == ":" and not find_child(input_node, "literal")
        else:
            pattern = "DETACHED_ARGUMENT" if find_child(named, "elements") else "UNKNOWN_TAG"
            is_invalid = bool(get_terminal(pattern).match(self.text, end))
        if is_invalid:
            raise ParseException("unreadable_elements", end)

    def _iterate_calls(self, action: Tree[Token]) -> Iterator[ActionOrAnswer]:
        nodes: list[Any] = action.children
        input_node = find_child(action, "input")
        for node in nodes:
            if get_kind(node) == "named":
                yield self._read_named_call(node)
            elif get_kind(node) == "tool_element":
                yield self._read_tool_element(node)
            elif get_kind(node) == "call":
                yield self._read_bracketed_call(node, input_node)
            elif get_kind(node) == "json_call":
                yield from self._read_json_calls(node.children[0])

    def _read_named_call(self, node: Tree[Token]) -> ActionOrAnswer:
        name, input_node = find_child(node, "NAME"), find_child(node, "input")
        if input_node:
            return self._resolve_call(
                name,
                partial(self._read_input, input_node),
                partial(self._parse_answer_input, input_node),
            )
        with annotate_error(get_start(node)):
            elements = find_child(node, "elements")
            members = read_elements(elements, self.text) if elements else {}
            if get_terminal("PARTIAL_INPUT_LABEL").match(self.text, get_end(node)):
                raise ParseException("unclosed_action")
        return self._resolve_call(name, lambda _: members, lambda: to_answer_text(members))

    def _read_tool_element(self, node: Tree[Token]) -> ActionOrAnswer:
        """Read a call whose tag is the tool's name."""
        tag, body = node.children[0], find_child(node, "tool_json", "TOOL_TEXT")

        def bind_arguments(tool: ToolBinder) -> dict[str, Any]:
            with annotate_error(get_start(node)):
                members = read_elements(node, self.text)
                if body is None:
                    return _unwrap_arguments(tool, members)
                if members:
                    raise ParseException("unknown_syntax")
                return bind_text(tool, self.text[get_start(body) : get_end(body)])

        name = Token("NAME", re.split(r"[\s/>]", str(tag)[1:])[0], get_start(tag))
        return self._resolve_call(name, bind_arguments, str)

    def _read_bracketed_call(
        self, node: Tree[Token], input_node: Tree[Token] | None
    ) -> ActionOrAnswer:
        group = find_child(node, "parens", "brackets")
        opening, in_parens = group.children[0], group.data == "parens"
        inside = self.text[get_end(opening) : get_start(group.children[-1])]

        def bind_arguments(tool: ToolBinder) -> dict[str, Any]:
            with annotate_error(get_end(opening)):
                require_closed(group)
                is_comment = opening == " (" and re.fullmatch(r"[^\W\d][\w ,.'-]*", inside)
                is_signature = (
                    input_node and re.split(r"\W", inside)[0] in tool.types and "=" not in inside
                )
                skip = is_comment or is_signature
                written = {} if skip else bind_text(tool, inside, in_parens=in_parens)
            repeated = self._read_input(input_node, tool) if input_node else {}
            if written and repeated and written != repeated:
                raise ParseException("duplicate_argument_list", get_end(group))
            return written or repeated

        def get_answer() -> str:
            with annotate_error(get_end(opening)):
                require_closed(group)
                return _parse_answer_arguments(inside.strip()) if in_parens else inside.strip()

        return self._resolve_call(find_child(node, "CALLEE"), bind_arguments, get_answer)

    def _read_json_calls(self, braces: Tree[Token]) -> Iterator[ActionOrAnswer]:
        with annotate_error(get_start(braces)):
            require_closed(braces)
            values = read_arguments(self.text[get_start(braces) : get_end(braces)]).positional
        outer = JsonCall(values[0] if len(values) == 1 else {})
        self.thought = self.thought or outer.get_thought()
        for json_call in outer.iterate_calls():
            name = json_call.get_name()
            if name is None or not (json_call.has_call_keys() or self.toolset.find(name)):
                raise NotACallError("object_without_tool", get_start(braces))
            yield self._resolve_call(
                Token("NAME", name, get_start(braces)),
                json_call.bind_arguments,
                json_call.get_answer,
            )

    def _resolve_call(
        self,
        name: Token,
        bind_arguments: Callable[[ToolBinder], dict[str, Any]],
        get_answer: Callable[[], str],
    ) -> ActionOrAnswer:
        """Return the call of the tool `name`, or the answer if `name` is a word such as Finish."""
        tool = self.toolset.find(name)
        if tool is None:
            stripped_name = self._extract_tool_name(name.strip())
            tool = self.toolset.find(stripped_name)
            if tool is None and (found := get_terminal("SUFFIXED_NAME").match(name.strip()[:200])):
                tool = self.toolset.find(found["name"])
            if tool is None and get_terminal("FINISH").fullmatch(stripped_name):
                return get_answer()
        if tool is None:
            with annotate_error(get_start(name)):
                raise self.toolset.create_unknown_tool_error(name.strip())
        with annotate_error(tool=tool.name):
            args = bind_arguments(tool)
            with annotate_error(get_start(name)):
                return tool.bind(args)

    def _extract_tool_name(self, name: str) -> str:
        found = get_terminal("DECORATED_NAME").match(name) if len(name) < 200 else None
        if found is None:
            return name
        named = {self.toolset.find(word) for word in re.findall(r"\w+(?=\W+tool)", found["rest"])}
        return name if named - {None} else found["name"]

    def _read_input(self, node: Tree[Token], tool: ToolBinder) -> dict[str, Any]:
        with annotate_error(get_start(node.children[1])):
            return read_input(tool, node, self.text)

    def _parse_answer_input(self, node: Tree[Token]) -> str:
        """Return the answer in the `Action Input:` of a `Finish` action."""
        if body := find_child(node, "literal", "QUOTED"):
            with annotate_error(get_start(body)):
                require_closed(body)
        elif not get_terminal("ANSWER_INPUT_END").match(self.text, get_end(node)):
            raise ParseException("ambiguous_answer_end", get_end(node))
        text = self.text[get_end(node.children[0]) : get_end(node)].strip()
        value = read_value(text) if text.startswith(("{", '"')) else None
        return to_answer_text(value) if is_wrapped_answer(value) or type(value) is str else text


def _unwrap_arguments(tool: ToolBinder, members: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON object in a single `<arguments>` element, or else `members`."""
    if len(members) == 1 and members.keys().isdisjoint(tool.types):
        [(name, text)] = members.items()
        if get_terminal("INPUT_ELEMENT").fullmatch(name) and str(text).lstrip().startswith("{"):
            return bind_text(tool, text)
    return members


def _parse_answer_arguments(text: str) -> str:
    """Return the answer in `final_answer(...)`."""
    if not re.match(r"""(?:\w+ ?= ?)?["'“]|answer ?=|\{""", text):
        return text
    arguments = read_arguments(text)
    values = [*arguments.positional, *arguments.named.values()]
    if len(values) != 1:
        raise ParseException("several_answer_values")
    return to_answer_text(values[0])
