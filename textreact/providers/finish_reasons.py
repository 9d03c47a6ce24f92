"""Classify the finish reasons that providers report. An unrecognized reason is not a success."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

FinishKind = Literal[
    "malformed_call", "blocked", "aborted", "truncated", "unexpected_call", "complete", "unknown"
]

# In order of precedence: vLLM's `stop_reason`, beside `finish_reason`, holds a stop sequence.
REASON_KEYS = ("finish_reason", "done_reason", "stop_reason", "stopReason")
NORMALIZED_REASON_KEY = "normalized_finish_reason"

# Values that some clients put in every chunk before the last.
_PLACEHOLDERS = {"none", "null", "not_finished", "finish_reason_unspecified", "unspecified"}
# In order of precedence, for a reply whose native and normalized reasons differ.
_REASONS: dict[FinishKind, str] = {
    "malformed_call": "malformed_function_call malformed_tool_use",
    "blocked": "refusal content_filter content_filtered guardrail_intervened safety recitation"
    " prohibited_content blocklist spii model_armor escalation",
    "aborted": "error abort other",
    "truncated": "length max_tokens max_output_tokens model_length token_limit continuation"
    " model_context_window_exceeded",
    "unexpected_call": "unexpected_tool_call",
    "complete": "stop stop_sequence end_turn end end_of_turn end_of_message eos eos_token"
    " endoftext complete completed finish finished normal"
    " tool_call tool_calls tool_use function_call",
}


def classify_finish(metadata: Sequence[Mapping[str, Any]]) -> tuple[FinishKind | None, str]:
    """Return the kind and name of the finish reason in the chunks' `metadata`, or `(None, "")`.

    The chunks are read separately because merging them concatenates a repeated reason.
    """
    native = next(filter(None, (_collect_reasons(metadata, key) for key in REASON_KEYS)), set())
    normalized = _collect_reasons(metadata, NORMALIZED_REASON_KEY)
    name = ", ".join(sorted(native or normalized))
    # LangChain normalizes every reason that it does not know to "other", including "eos".
    reasons = native | (normalized - {"other"}) or normalized
    for kind, names in _REASONS.items():
        if reasons.intersection(names.split()):
            return kind, name
    return "unknown" if reasons else None, name


def _collect_reasons(metadata: Sequence[Mapping[str, Any]], key: str) -> set[str]:
    values = filter(None, (fields.get(key) for fields in metadata))
    return {str(getattr(value, "name", value)).lower() for value in values} - _PLACEHOLDERS
