import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.tools import ToolException

from textreact.tools.calculator import calculator

calculate = calculator.func

RESULTS = {
    "2 + 3 * 4": "14",
    "(2 + 3) * 4 =": "20",
    "2^3^2": "512",
    "-2**2": "-4",
    "2^-2": "0.25",
    "10 - 2 - 3": "5",
    "29^0.23": "2.16945946249",
    "0.1 + 0.2": "0.3",
    "1 / 3 * 3": "1",
    "2/3": "0.666666666667",
    "1/2^20": "0.00000095367431640625",
    "10^20 / 3": "33333333333333333333.3333",
    "1 / 3e30": "3.33333333333e-31",
    "123456789.123456 + 1": "123456790.123456",
    "2^100": "1267650600228229401496703205376",
    "25!": "15511210043330985984000000",
    "1.5E3 + .5 + 1_000": "2500.5",
    "1.0001^100000": "22015.4560485",
    "(-1)^(10^100 + 1)": "-1",
    "(-8)^(1/3)": "-2",
    "0^0.5": "0",
    "7 // 2": "3",
    "10 % 3": "1",
    "10%3": "1",
    "10 % -3": "-2",
    "10 mod 4": "2",
    "15% of 80": "12",
    "80 * 15%": "12",
    "200 * (1 + 5%)^2": "220.5",
    "6 × 7 ÷ 2 − 1": "20",
    "3x4": "12",
    "$1,200.50 * 2": "2401",
    "1,234,567 + 1": "1234568",
    "sqrt(1,000,000)": "1000",
    "max((1,000), 2)": "1000",
    "gcd(120,360)": "120",
    "max(2*3,100)": "100",
    "math.pow(2,100) / 2^99 + 1,000": "1002",
    "sqrt(10^60)": "1" + "0" * 30,
    "SQRT(2)": "1.41421356237",
    "sin(pi)": "0",
    "sin(1e-20)": "1e-20",
    "cos(radians(60))": "0.5",
    "log(e)": "1",
    "log10(10^1000)": "1000",
    "floor(log(1000, 10))": "3",
    "round(2.5)": "3",
    "round(-2.675, 2)": "-2.68",
    "round(1250, -2)": "1300",
    "round(pi, 3)": "3.142",
    "mean([1, 2, 4.5])": "2.5",
    "comb(52, 5)": "2598960",
    "comb(10^30, 1)": "1" + "0" * 30,
    "lcm(4, 6, 10)": "60",
}
ERRORS = {
    "": "incomplete",
    "2 +": "incomplete",
    "(1": "incomplete",
    "1)": r'Cannot read "\)"',
    "1,5 + 1": "Cannot read",
    "0,125": "Cannot read",
    "1.234,567": "Cannot read",
    "2024-01-05": "Cannot read",
    "5!!": "Cannot read",
    "max(1,200, 300)": "one number or two",
    "max(1,000,2)": "one number or two",
    "100 + 10%": "what the percentage is of",
    "price * 2": '"price" is not a number',
    "open(1)": 'no function "open"',
    "__import__('os')": "Cannot read",
    "1/0": "Division by zero",
    "0^-1": "Division by zero",
    "tan(pi/2)": "Division by zero",
    "sqrt(-1)": r"sqrt\(-1\) is not defined",
    "(-4)^0.5": "not defined",
    "2.5!": "not defined",
    "sqrt(1, 2)": "cannot take 2",
    "1+" * 5001: "longer than",
}
OVERFLOWS = [
    "9^9^9",
    "9**9**9**9",
    "0.5^(9^9)",
    "1e999999999",
    "1e-999999999",
    "1e" + "9" * 5000,
    "9" * 5000,
    "(10^9)!",
    "(10^3000)!",
    "1999!",
    "10^3000 * 10^3000",
    "comb(10^9, 10^8)",
    "perm(10^3000, 1000)",
    "round(1/3, 10^9)",
    "exp(1000)",
    "pi * 1e-200 * 1e-200",
    "exp(-1000)",
    "pi * 10^400",
    "sin(10^30)",
    "lcm(10^3000, 10^3000 + 1)",
]


@pytest.mark.parametrize("expression", RESULTS)
def test_results(expression):
    assert calculator.invoke({"expression": expression}) == RESULTS[expression]


@pytest.mark.parametrize("expression", ERRORS, ids=lambda text: text[:20])
def test_errors_name_their_cause(expression):
    with pytest.raises(ToolException, match=ERRORS[expression]):
        calculate(expression)


@pytest.mark.parametrize("expression", OVERFLOWS, ids=lambda text: text[:20])
def test_overflows_are_rejected(expression):
    with pytest.raises(ToolException, match="too large or too small"):
        calculate(expression)


def test_long_results_and_deep_nesting():
    assert calculate("1000!") == str(math.factorial(1000))
    assert calculate("(" * 4000 + "1" + ")" * 4000) == "1"


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(), st.integers(), st.decimals(-1000, 1000, places=4))
def test_arithmetic_is_exact(a, b, c):
    assert Fraction(calculate(f"{a:,} * {b} - {c:f}")) == a * b - Fraction(c)


OPERANDS = st.sampled_from(["0", "-1", "2", "0.5", "pi", "9^9", "9e3999", "1e-3999", "1e308", "5%"])
FORMS = ["({})^({})", "{}/{}", "({})%({})", "{}//{}", "({})!*{}", "sqrt({})-tan({})"] + [
    name + "({}, {})" for name in ("round", "log", "comb", "perm", "lcm", "median", "hypot")
]
EXPRESSIONS = st.recursive(
    OPERANDS, lambda part: st.builds(str.format, st.sampled_from(FORMS), part, part), max_leaves=4
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(EXPRESSIONS | st.text("0123456789.,e+-*/^%!() ", max_size=12))
def test_any_expression_gives_a_number_or_a_tool_error(expression):
    try:
        assert isinstance(Fraction(calculate(expression)), Fraction)
    except ToolException as error:
        assert len(str(error)) < 200
