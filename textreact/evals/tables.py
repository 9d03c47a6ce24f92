"""The tables of a summary as plain text cells, which every output format shares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

MISSING = "-"

_Arm = Mapping[str, Any]
_Columns = dict[str, Callable[[_Arm], str]]


@dataclass(frozen=True)
class Table:
    """`text_columns` are the indexes of the left-aligned columns; the others hold figures."""

    title: str
    headings: list[str]
    rows: list[list[str]]
    text_columns: tuple[int, ...] = (0,)


def format_percent(proportion: float | None) -> str:
    return MISSING if proportion is None else f"{proportion:.1%}"


def format_cost(cost: float | None) -> str:
    if cost is None:
        return MISSING
    return (
        f"{cost:,.2f}"
        if cost >= 1 or not cost
        else f"{cost:.4f}"
        if cost >= 0.001
        else f"{cost:.6f}"
    )


def abbreviate_models(summary: Mapping[str, Any], table: Table) -> Table:
    """Shorten `text@MODEL` to `text@M1` in `table`, for media that cannot wrap long names."""
    labels = get_model_abbreviations(summary)
    names = {
        name: f"{name.partition('@')[0]}@{labels[arm['model']]}"
        for name, arm in summary["arms"].items()
        if arm["model"] in labels
    }
    headings, *rows = [[names.get(c, c) for c in row] for row in [table.headings, *table.rows]]
    return replace(table, headings=headings, rows=rows)


def get_model_abbreviations(summary: Mapping[str, Any]) -> dict[str, str]:
    return {model: f"M{number}" for number, model in enumerate(summary["model_verdicts"], 1)}


def build_accuracy_table(summary: Mapping[str, Any]) -> Table:
    arms = [arm for arm in summary["arms"].values() if arm["n"]]
    columns: _Columns = {
        "Right": lambda arm: f"{arm['correct']:,}/{arm['n']:,}",
        "Accuracy": lambda arm: format_percent(arm["accuracy"]),
        "95% interval": lambda arm: " to ".join(map(format_percent, arm["interval"])),
    }
    if any(arm["side_effects"] is not None for arm in arms):
        columns["Unrequested side effects"] = partial(_format_count, "side_effects")
    if any(arm["unclear"] for arm in arms):
        columns["Unclear"] = partial(_format_count, "unclear")
    for heading, accuracies in summary["published"].items():
        columns[heading] = partial(_format_published, accuracies)
    if any(arm["score"] not in (None, arm["correct"] / arm["n"]) for arm in arms):
        columns["Mean score"] = lambda arm: format_percent(arm["score"])
    if (k := summary["repeats"]) > 1:
        columns[f"pass^{k}"] = lambda arm: format_percent(arm["pass_k"][str(k)])
    return _build_arm_table("Accuracy", summary, columns)


def build_error_table(summary: Mapping[str, Any]) -> Table:
    keys = {
        "Format errors": "format_errors",
        "Invalid calls": "invalid_calls",
        "Loops": "loops",
        "Limits hit": "limits",
        "Outages": "outages",
    }
    columns: _Columns = {heading: partial(_format_count, key) for heading, key in keys.items()}
    return _build_arm_table("Errors", summary, columns)


def build_usage_table(summary: Mapping[str, Any]) -> Table:
    columns: _Columns = {
        "Model calls": partial(_format_count, "model_calls"),
        "Tokens in": partial(_format_count, "input_tokens"),
        "Tokens out": partial(_format_count, "output_tokens"),
        "Median seconds": lambda arm: f"{arm['median_seconds']:,.2f}",
        "95th pct. seconds": lambda arm: f"{arm['p95_seconds']:,.2f}",
    }
    if summary["prices"]:
        columns["Cost"] = lambda arm: format_cost(arm["cost"])
    return _build_arm_table("Usage", summary, columns)


def build_group_table(summary: Mapping[str, Any]) -> Table:
    arms = {name: arm["groups"] for name, arm in summary["arms"].items() if arm["n"]}
    template = "{correct}/{n} ({format_errors})"
    rows = [
        [group, *(template.format(**g[group]) if group in g else MISSING for g in arms.values())]
        for group in sorted({group for groups in arms.values() for group in groups})
    ]
    return Table("Groups", ["Right (format errors)", *arms], rows)


def build_pair_table(summary: Mapping[str, Any], family: str, title: str) -> Table:
    headings = ["A", "B", "Questions", "A better", "B better", "A - B, points", "95% interval"]
    rows = [
        [
            pair["a"],
            pair["b"],
            *(f"{pair[key]:,}" for key in ("questions", "a_better", "b_better")),
            f"{100 * pair['difference']:+.1f}",
            " to ".join(f"{100 * bound:+.1f}" for bound in pair["interval"]),
            f"{pair['p']:.2g}",
            f"{pair['p_corrected']:.2g}",
            {pair["a"]: "A is better", pair["b"]: "B is better"}.get(pair["winner"], "cannot tell"),
        ]
        for pair in summary["pairs"]
        if pair["family"] == family
    ]
    return Table(title, [*headings, "p", "Corrected p", "Verdict"], rows, (0, 1, 9))


def _build_arm_table(title: str, summary: Mapping[str, Any], columns: _Columns) -> Table:
    rows = []
    for name, arm in summary["arms"].items():
        if arm["n"]:
            cells = [format_cell({**arm, "name": name}) for format_cell in columns.values()]
        else:
            status = "unsupported" if arm["unsupported"] else "not scored"
            cells = [status, *[MISSING] * (len(columns) - 1)]
        rows.append([name, *cells])
    return Table(title, ["Arm", *columns], rows)


def _format_count(key: str, arm: _Arm) -> str:
    return MISSING if arm[key] is None else f"{arm[key]:,}"


def _format_published(accuracies: Mapping[str, float], arm: _Arm) -> str:
    return format_percent(accuracies.get(arm["name"]))
