"""The `judge:MODEL` scorer, which asks a model whether an answer matches the expected one."""

import json
import re

from langchain_core.messages import HumanMessage, SystemMessage

from textreact.evals.experiment import Question
from textreact.evals.matching import Verdict
from textreact.generation.endpoint import format_failure
from textreact.providers.base import Model
from textreact.text.markup import defuse
from textreact.text.prompting.templates import render_macro
from textreact.text_tool_model.model import TextToolModel

# The verdict must be alone on the first line, so that a quoted or negated one is not read.
_VERDICT_LINE = re.compile(
    r"[\s*`]*(?:verdict[*:\s]+)?(correct|incorrect|wrong|unclear)[*`. ]*(?:\r?\n|\Z)", re.IGNORECASE
)
_OTHER_VERDICT = re.compile(r"\b(incorrect|wrong|unclear|not correct)\b", re.IGNORECASE)
_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)


class JudgeUnavailableError(Exception):
    """The judge model gave no reply, so the episode cannot be scored yet."""


class UnreadableVerdictError(Exception):
    """The judge model's reply is not exactly one verdict."""


class ModelScorer:
    def __init__(self, model: Model) -> None:
        self._model = TextToolModel(model)  # Adds retries and a request timeout.

    def __call__(self, answer: str, question: Question) -> Verdict:
        references = [_encode_text(expected) for expected in question.data]
        arguments = _encode_text(question.text), references, _encode_text(answer)
        messages = [
            SystemMessage(render_macro("judge", "instructions")),
            HumanMessage(render_macro("judge", "case", *arguments)),
        ]
        try:
            reply = self._model.invoke(messages).text
        except Exception as error:
            cause = f"The judge model failed: {format_failure(error)}"
            raise JudgeUnavailableError(cause) from error
        return _parse_verdict(reply)


def _encode_text(text: str) -> str:
    """Return `text` as a one-line JSON string with no chat tokens or lone surrogates."""
    return json.dumps(defuse(text), ensure_ascii=False).encode(errors="replace").decode()


def _parse_verdict(reply: str) -> Verdict:
    text = _THINKING.sub("", reply)
    match = _VERDICT_LINE.match(text)
    word = match[1].lower() if match else None
    if word is None or (word == "correct" and _OTHER_VERDICT.search(text)):
        raise UnreadableVerdictError(f"The judge's reply is not one verdict: {reply[:200]!r}")
    return Verdict.WRONG if word == "incorrect" else Verdict(word)
