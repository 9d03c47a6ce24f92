"""Run one conversation on one agent, and summarize the results of a set."""

from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver

from benchmarks.scenarios.baseline import PlainAgent
from textreact import Agent, Run
from textreact.evals.scenario import Scenario
from textreact.messages import get_metadata

AGENT_NAMES = ("text", "function", "plain")


@dataclass(frozen=True)
class Measurement:
    """The result of one conversation. It holds no text of the conversation."""

    id: str
    group: str
    correct: bool
    unrequested_side_effects: int
    statuses: list[str]
    first_prompt_tokens: int
    generated_tokens: int
    model_calls: int
    repairs: int
    review_repairs: int
    later_input_tokens: int
    """Of the replies after the conversation's first."""
    later_cached_tokens: int


def measure_scenario(
    scenario: Scenario, agent_name: str, model: BaseChatModel
) -> tuple[Measurement, list[Run]]:
    environment = scenario.create_environment()
    if agent_name == "plain":
        agent = PlainAgent(model, environment.tools)
    else:
        agent = Agent(model, environment.tools, mode=agent_name, checkpointer=InMemorySaver())
    runs = [agent.run(turn, thread_id=scenario.id) for turn in scenario.turns]
    result = scenario.check(environment, runs)
    replies = [message for message in runs[0].messages if isinstance(message, AIMessage)]
    # The usage of a reviewed reply includes the review's prompt.
    is_plain = bool(replies) and "review" not in get_metadata(replies[0])
    first_usage = replies[0].usage_metadata if is_plain else None
    all_replies = [message for message in runs[-1].messages if isinstance(message, AIMessage)]
    later_usages = [reply.usage_metadata for reply in all_replies[1:] if reply.usage_metadata]
    measurement = Measurement(
        id=scenario.id,
        group=scenario.group,
        correct=result.score,
        unrequested_side_effects=result.unrequested_side_effects,
        statuses=[run.status for run in runs],
        first_prompt_tokens=first_usage["input_tokens"] if first_usage else 0,
        generated_tokens=sum(run.usage.output_tokens for run in runs),
        model_calls=sum(run.usage.model_calls for run in runs),
        repairs=sum(run.usage.repairs for run in runs),
        review_repairs=sum(run.usage.review_repairs for run in runs),
        later_input_tokens=sum(usage["input_tokens"] for usage in later_usages),
        later_cached_tokens=sum(
            usage.get("input_token_details", {}).get("cache_read") or 0 for usage in later_usages
        ),
    )
    return measurement, runs


def format_summary(measurements: Sequence[Measurement]) -> str:
    """Summarize a set. Tokens per correct conversation include those of the incorrect ones."""
    correct_count = sum(m.correct for m in measurements)
    generated_tokens = sum(m.generated_tokens for m in measurements)
    tokens_per_correct = f"{generated_tokens / correct_count:.0f}" if correct_count else "n/a"
    summary = (
        f"{correct_count}/{len(measurements)} correct, "
        f"{sum(m.unrequested_side_effects for m in measurements)} unrequested side effects, "
        f"at most {max(m.first_prompt_tokens for m in measurements)} first-request prompt tokens, "
        f"{tokens_per_correct} generated tokens per correct conversation"
    )
    if input_tokens := sum(m.later_input_tokens for m in measurements):
        cached_share = sum(m.later_cached_tokens for m in measurements) / input_tokens
        summary += f", {cached_share:.0%} of prompt tokens cached after the first step"
    error_count = sum("provider_error" in m.statuses for m in measurements)
    return f"{summary}, {error_count} with a provider error" if error_count else summary


def format_transcript(scenario: Scenario, runs: Sequence[Run]) -> str:
    """Show the unparsed text of each reply, its parsed calls and their observations."""
    lines = []
    for turn, run in zip(scenario.turns, runs, strict=True):
        lines.append(f"USER {turn}")
        for step in run.steps:
            lines.append(f"MODEL {step.text or step.answer or step.thought}")
            lines += [f"  CALL {action.tool} {action.args}" for action in step.actions]
            label = f"REPAIR ({step.error})" if step.error else "RESULT"
            lines += [f"  {label} {observation}" for observation in step.observations]
    verdicts = (get_metadata(message).get("review") for message in runs[-1].messages)
    return "\n".join([*lines, *(f"REVIEW {verdict}" for verdict in verdicts if verdict)])
