"""Token prices given by the user, and the cost of an arm at those prices."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

TOKENS_PER_PRICE = 1_000_000

Price = dict[str, float]
"""The price of a million tokens, under the keys `input`, `output` and optionally `cached`."""


def get_model_label(arm: str, settings: Mapping[str, Any]) -> str:
    """Return the label that the arms of one model share, or "" if `settings` name no model."""
    if not settings.get("model"):
        return ""
    return arm.partition("@")[2] or str(settings["model"])


def resolve_prices(
    prices: str | Sequence[str] | None, arm_settings: Mapping[str, Mapping[str, Any]]
) -> dict[str, Price]:
    """Parse `[MODEL=]INPUT,OUTPUT[,CACHED]` strings into a price for each arm that has one.

    A price without `MODEL=` applies to every arm whose model has no price of its own.
    """
    default: dict[str, Price] = {}
    by_arm: dict[str, Price] = {}
    for text in [prices] if isinstance(prices, str) else prices or ():
        model, _, amounts = str(text).rpartition("=")
        price = _parse_amounts(amounts, text)
        if model := model.strip():
            by_arm |= dict.fromkeys(_find_arms(model, arm_settings), price)
        else:
            default = dict.fromkeys(arm_settings, price)
    return default | by_arm


def compute_cost(price: Price, token_counts: Mapping[str, int]) -> float:
    """Return the cost of `token_counts`, in which `input_tokens` includes `cached_tokens`."""
    cached_tokens = token_counts["cached_tokens"]
    return (
        (token_counts["input_tokens"] - cached_tokens) * price["input"]
        + cached_tokens * price.get("cached", price["input"])
        + token_counts["output_tokens"] * price["output"]
    ) / TOKENS_PER_PRICE


def _parse_amounts(amounts: str, text: str) -> Price:
    try:
        values = [float(amount) for amount in amounts.split(",")]
    except ValueError:
        values = []
    if len(values) not in (2, 3) or not all(0 <= value < math.inf for value in values):
        raise ValueError(
            f"price={text!r} must be [MODEL=]INPUT,OUTPUT[,CACHED]: the prices of a million "
            "tokens, as non-negative numbers such as 0.30,2.50"
        )
    return dict(zip(("input", "output", "cached"), values, strict=False))


def _find_arms(model: str, arm_settings: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Return the arms of `model`. Settings store its name without the `provider:` prefix."""
    labels = {arm: get_model_label(arm, settings) for arm, settings in arm_settings.items()}
    names = (model, model.partition(":")[2] or model)
    arms = [arm for arm, label in labels.items() if label == model] or [
        arm for arm, settings in arm_settings.items() if settings.get("model") in names
    ]
    if not arms:
        models = sorted(set(labels.values()) - {""})
        raise ValueError(f"price names the model {model!r}, but the run's models are {models}")
    return arms
