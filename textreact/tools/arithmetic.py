"""The calculator's arithmetic: exact fractions where possible, with bounded magnitudes."""

import math
import statistics
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from functools import reduce

Number = Fraction | float

MAX_DIGITS = 4000
_TOO_LARGE = 10**MAX_DIGITS
_TOO_SMALL = 1e-300
_SIGNIFICANT_DIGITS = 12


def check_bounds(value: Number | int) -> Number:
    """Raise `OverflowError` for an extreme `value`, which bounds the next operation's cost."""
    if not -_TOO_LARGE < value < _TOO_LARGE or (value and -_TOO_SMALL < value < _TOO_SMALL):
        raise OverflowError
    if isinstance(value, float) or value.denominator >= _TOO_LARGE:
        return float(value)
    return Fraction(value)


def check_underflow(value: Number) -> Number:
    """Raise `OverflowError` if `value`, which is mathematically nonzero, underflowed to 0."""
    if value == 0:
        raise OverflowError
    return value


def compute_power(base: Number, exponent: Number) -> Number:
    if isinstance(base, Fraction) and isinstance(exponent, Fraction) and exponent.denominator == 1:
        magnitude = math.log10(max(abs(base.numerator), base.denominator))
        if abs(exponent) * Fraction(magnitude) <= MAX_DIGITS:
            return base**exponent.numerator
    if base == 0:
        return float(0.0 ** float(exponent))
    if base < 0 and isinstance(exponent, Fraction) and exponent.denominator % 2:
        return compute_power(-base, exponent) * (-1 if exponent.numerator % 2 else 1)
    return check_underflow(math.pow(base, exponent))


def compute_factorial(n: Number) -> int:
    return _count_permutations(n, n)


def format_number(value: Number) -> str:
    """Format integers and short decimals in full, and other values to 12 significant digits."""
    if isinstance(value, float):
        return f"{value + 0.0:.{_SIGNIFICANT_DIGITS}g}"  # Adding zero turns -0.0 into 0.0.
    if value.denominator == 1:
        return str(value.numerator)
    integer_digits = len(str(abs(int(value))))
    terminates = 10**20 % value.denominator == 0
    context = Context(
        integer_digits + 20 if terminates else max(_SIGNIFICANT_DIGITS, integer_digits + 4)
    )
    decimal = context.divide(Decimal(value.numerator), value.denominator).normalize(context)
    return f"{decimal:f}" if decimal.adjusted() > -10 else f"{decimal:e}"


def _to_integer(value: Number) -> int:
    if value != int(value):
        raise ValueError
    return int(value)


def _count_permutations(n: Number, k: Number) -> int:
    # The result is at least k! and at least (n - k)^k.
    if k <= n and (k > MAX_DIGITS / 2 or k * math.log10(_to_integer(n - k) + 1) > 2 * MAX_DIGITS):
        raise OverflowError
    return math.perm(_to_integer(n), _to_integer(k))


def _count_combinations(n: Number, k: Number) -> int:
    smaller_k = min(k, n - k)
    # The result is at least (n / smaller_k)^smaller_k.
    if (
        smaller_k > 0
        and smaller_k * (math.log10(_to_integer(n)) - math.log10(_to_integer(smaller_k)))
        > MAX_DIGITS
    ):
        raise OverflowError
    return math.comb(_to_integer(n), _to_integer(k))


def _compute_sqrt(value: Number) -> Number:
    exact = Fraction(value)
    root = Fraction(math.isqrt(exact.numerator), math.isqrt(exact.denominator))
    return root if isinstance(value, Fraction) and root * root == exact else math.sqrt(value)


def _apply_rounding(value: Number, rounding: Callable[[Fraction], Fraction | int]) -> Number:
    """Round a float's first 15 digits, because log(1000, 10) is 2.9999999999999996."""
    if isinstance(value, float):
        return float(rounding(Fraction(f"{value:.15g}")))
    return Fraction(rounding(value))


def _compute_round(value: Number, places: Number = 0) -> Number:
    """Round `value` to `places` decimal places, with ties away from zero."""
    scale = Fraction(compute_power(Fraction(10), Fraction(_to_integer(places))))
    magnitude = _apply_rounding(
        value, lambda exact: math.floor(abs(exact) * scale + Fraction(1, 2)) / scale
    )
    return -magnitude if value < 0 else magnitude


def _evaluate_trigonometric(function: Callable[[Number], float], angle: Number) -> float:
    """Return 0 for a result within the rounding error of `angle`, so that sin(pi) is 0."""
    if math.fabs(angle) > 1e9:
        raise OverflowError
    value = function(angle)
    return 0.0 if abs(value) < 1e-15 * min(math.fabs(angle), 1000) else value


def _compute_logarithm(value: Number, base: Number = math.e) -> float:
    # math.log accepts an int that is beyond the range of floats.
    return math.log(int(value) if value == int(value) else value, base)


def _compute_sum(*values: Number) -> Number:
    return reduce(lambda a, b: check_bounds(a + b), values)


CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e, "tau": math.tau}
UNARY_FUNCTIONS: dict[str, Callable[..., Number | int]] = {
    "abs": abs,
    "sqrt": _compute_sqrt,
    "cbrt": math.cbrt,
    "exp": lambda x: check_underflow(math.exp(x)),
    "ln": lambda x: _compute_logarithm(x),
    "log2": lambda x: _compute_logarithm(x, 2),
    "log10": lambda x: _compute_logarithm(x, 10),
    "sin": lambda x: _evaluate_trigonometric(math.sin, x),
    "cos": lambda x: _evaluate_trigonometric(math.cos, x),
    "tan": lambda x: _evaluate_trigonometric(math.sin, x) / _evaluate_trigonometric(math.cos, x),
    "asin": math.asin,
    "acos": math.acos,
    "atan": math.atan,
    "sinh": math.sinh,
    "cosh": math.cosh,
    "tanh": math.tanh,
    "degrees": math.degrees,
    "radians": math.radians,
    "floor": lambda x: _apply_rounding(x, math.floor),
    "ceil": lambda x: _apply_rounding(x, math.ceil),
    "int": lambda x: _apply_rounding(x, math.trunc),
    "factorial": compute_factorial,
}
VARIADIC_FUNCTIONS: dict[str, Callable[..., Number | int]] = {
    "round": _compute_round,
    "log": _compute_logarithm,
    "pow": compute_power,
    "min": lambda *xs: min(xs),
    "max": lambda *xs: max(xs),
    "sum": _compute_sum,
    "mean": lambda *xs: _compute_sum(*xs) / len(xs),
    "median": lambda *xs: statistics.median(xs),
    "hypot": math.hypot,
    "atan2": math.atan2,
    "gcd": lambda *xs: math.gcd(*map(_to_integer, xs)),
    "lcm": lambda *xs: reduce(
        lambda a, b: check_bounds(math.lcm(_to_integer(a), _to_integer(b))), xs
    ),
    "comb": _count_combinations,
    "perm": _count_permutations,
}
