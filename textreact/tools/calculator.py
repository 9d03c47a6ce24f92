"""The `calculator` tool: arithmetic parsed by its own grammar, never by `eval`."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from importlib.resources import files

from langchain_core.tools import tool
from lark import Lark, Transformer, UnexpectedInput, v_args

from textreact.tools import arithmetic
from textreact.tools.annotations import annotate_tool
from textreact.tools.arithmetic import MAX_DIGITS, Number, check_bounds, check_underflow
from textreact.tools.results import create_error

MAX_CHARS = 10_000
_FUNCTIONS = arithmetic.UNARY_FUNCTIONS | arithmetic.VARIADIC_FUNCTIONS
_PARENTHESIS_OR_GROUPED_NUMBER = re.compile(
    r"(?P<function>\b[a-z][a-z0-9]*\s*)?(?P<open>\()|(?P<close>\))"
    r"|(?<![\w.])[1-9][0-9]{0,2}(,[0-9]{3})+(?![0-9])"
)


@annotate_tool(read_only=True)
@tool
def calculator(expression: str) -> str:
    """Work out an arithmetic expression: + - * / ^ ( ) sqrt round."""
    if len(expression) > MAX_CHARS:
        raise create_error("expression_too_long", f"{MAX_CHARS:,}")
    text = _remove_thousands_separators(expression.strip().lower())
    try:
        return arithmetic.format_number(_load_parser().parse(text))  # type: ignore[arg-type]
    except UnexpectedInput as error:
        if getattr(getattr(error, "token", None), "type", "") == "$END":
            raise create_error("incomplete_expression") from None
        rest = text[error.pos_in_stream or 0 :][:20]
        raise create_error("unexpected_text", rest) from None
    except ZeroDivisionError:
        raise create_error("division_by_zero") from None
    except OverflowError:
        raise create_error("overflow") from None


def _remove_thousands_separators(text: str) -> str:
    """Rewrite 1,234 as 1234, except directly inside a call such as gcd(120,360)."""
    in_argument_list = [False]
    has_spaced_commas = ", " in text

    def rewrite(match: re.Match[str]) -> str:
        if match["open"]:
            in_argument_list.append(
                (match["function"] or "").strip() in arithmetic.VARIADIC_FUNCTIONS
            )
        elif match["close"]:
            del in_argument_list[max(1, len(in_argument_list) - 1) :]
        elif not in_argument_list[-1]:
            return match[0].replace(",", "")
        elif has_spaced_commas or ",0" in match[0]:
            raise create_error("ambiguous_comma", match[0])
        return match[0]

    return _PARENTHESIS_OR_GROUPED_NUMBER.sub(rewrite, text)


class _Percent(Fraction):
    """A number that was written with a % sign."""


def _check_percent(left: Number, right: Number) -> None:
    if isinstance(right, _Percent) and not isinstance(left, _Percent) and left != 1:
        raise create_error("ambiguous_percent")


def _apply_function(name: str, function: Callable[..., Number | int], *arguments: Number) -> Number:
    try:
        return check_bounds(function(*arguments))
    except TypeError:
        raise create_error("wrong_argument_count", name, len(arguments)) from None
    except ValueError:
        formatted = [arithmetic.format_number(argument)[:20] for argument in arguments]
        raise create_error("undefined_result", name, formatted) from None


@v_args(inline=True)
class _ExpressionEvaluator(Transformer[str, Number]):
    """Evaluate each rule as the parser reduces it, so that deep nesting needs no recursion."""

    def number(self, text: str) -> Number:
        if len(text) > MAX_DIGITS or abs(int(text.partition("e")[2] or 0)) > MAX_DIGITS:
            raise OverflowError
        return check_bounds(Fraction(text))

    def constant(self, name: str) -> Number:
        if (value := arithmetic.CONSTANTS.get(name.removeprefix("math."))) is None:
            raise create_error("unknown_constant", name[:20])
        return value

    def call(self, name: str, *arguments: Number) -> Number:
        if (function := _FUNCTIONS.get(name.removeprefix("math."))) is None:
            raise create_error("unknown_function", name[:20])
        return _apply_function(name, function, *arguments)

    def add(self, left: Number, right: Number) -> Number:
        _check_percent(left, right)
        return check_bounds(left + right)

    def subtract(self, left: Number, right: Number) -> Number:
        _check_percent(left, right)
        return check_bounds(left - right)

    def multiply(self, left: Number, right: Number) -> Number:
        return check_bounds(check_underflow(left * right) if left and right else 0)

    def divide(self, left: Number, right: Number) -> Number:
        return check_bounds(check_underflow(left / right) if left else left / right)

    def floor_divide(self, left: Number, right: Number) -> Number:
        return self.call("floor", self.divide(left, right))

    def modulo(self, left: Number, right: Number) -> Number:
        return check_bounds(left % right)

    def negate(self, value: Number) -> Number:
        return -value

    def power(self, base: Number, exponent: Number) -> Number:
        return self.call("pow", base, exponent)

    def factorial(self, value: Number) -> Number:
        return self.call("factorial", value)

    def percent(self, value: Number) -> Number:
        fraction = check_bounds(value / 100)
        return _Percent(fraction) if isinstance(fraction, Fraction) else fraction


@cache
def _load_parser() -> Lark:
    grammar = files("textreact.grammars").joinpath("calculator.lark").read_text("utf-8")
    return Lark(
        grammar, parser="lalr", transformer=_ExpressionEvaluator(), maybe_placeholders=False
    )
