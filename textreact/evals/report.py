"""Write the report files of a run from its manifest, questions and episodes."""

import json
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from textreact.evals import exports, tables
from textreact.evals.prices import resolve_prices
from textreact.evals.run_directory import RunDirectory
from textreact.evals.summary import build_summary
from textreact.evals.verdicts import PRIMARY, SECONDARY
from textreact.files import write_atomically

REPORT = "report.html"
_PAGE_EPISODE_FIELDS = (
    "outcome",
    "answer",
    "error",
    "transcript",
    "side_effects",
    "model_calls",
    "output_tokens",
    "seconds",
)


def write_report(path: str | Path, price: str | Sequence[str] | None = None) -> dict[str, Any]:
    """Write the report files in the run directory `path`, and return the summary.

    `price` takes `[MODEL=]INPUT,OUTPUT[,CACHED]` strings that override the manifest's prices.
    It is safe to call this while the run is in progress.
    """
    run_directory = RunDirectory(path)
    manifest, directory = run_directory.manifest, run_directory.path
    prices = manifest.get("prices", {}) | resolve_prices(price, manifest["arms"])
    summary = build_summary(run_directory, prices)
    write_atomically(directory / "summary.json", [json.dumps(summary, indent=2), "\n"])
    write_atomically(directory / "summary.md", exports.render_markdown(summary))
    write_atomically(directory / "summary.tex", exports.render_latex(summary))
    # Excel needs the byte-order mark to read UTF-8.
    write_atomically(directory / "episodes.csv", exports.render_csv(run_directory), "utf-8-sig")
    write_atomically(directory / REPORT, _render_page(run_directory, summary))
    return summary


def _render_page(run_directory: RunDirectory, summary: dict[str, Any]) -> Iterator[str]:
    environment = Environment(
        loader=PackageLoader("textreact.evals"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = tables.format_percent
    environment.filters["number"] = lambda value, decimals=0: f"{value:,.{decimals}f}"
    scored = {name: arm for name, arm in summary["arms"].items() if arm["n"]}
    failures = sum((Counter(arm["failures"]) for arm in scored.values()), Counter[str]())
    script = (files("textreact.evals") / "templates" / "report.js").read_text(encoding="utf-8")
    return environment.get_template("report.html.jinja").generate(
        summary,
        scored_arms=scored,
        failures=[kind for kind, _ in failures.most_common()],
        groups=sorted({group for arm in scored.values() for group in arm["groups"]}),
        accuracy_table=tables.build_accuracy_table(summary),
        primary_table=tables.build_pair_table(summary, PRIMARY, "Comparisons"),
        secondary_table=tables.build_pair_table(summary, SECONDARY, "Other comparisons"),
        error_table=tables.build_error_table(summary),
        usage_table=tables.build_usage_table(summary),
        usage=_compute_usage_per_episode(scored),
        script=script,
        # The content security policy allows only the script with this hash to run.
        script_hash="sha256-" + b64encode(sha256(script.encode()).digest()).decode(),
        manifest=run_directory.manifest,
        manifest_text=json.dumps(run_directory.manifest, indent=2, ensure_ascii=False),
        rows=_read_question_rows(run_directory),
    )


def _compute_usage_per_episode(arms: dict[str, dict[str, Any]]) -> dict[str, dict[str, float]]:
    def compute_mean(*keys: str) -> dict[str, float]:
        return {name: sum(arm[key] for key in keys) / arm["n"] for name, arm in arms.items()}

    return {
        "model_calls": compute_mean("model_calls"),
        "tokens": compute_mean("input_tokens", "output_tokens"),
        "seconds": {name: arm["median_seconds"] for name, arm in arms.items()},
    }


def _read_question_rows(run_directory: RunDirectory) -> Iterator[dict[str, Any]]:
    for question in run_directory.read_questions():
        episodes = [
            [
                episode and {key: getattr(episode, key) for key in _PAGE_EPISODE_FIELDS}
                for episode in run_directory.read_episodes(arm, question.id)
            ]
            for arm in run_directory.arms
        ]
        yield vars(question) | {"episodes": episodes}
