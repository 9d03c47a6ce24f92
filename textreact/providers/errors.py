"""Classify a client's exception, and build an error that is safe to show."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time
from typing import Any

from langchain_core import exceptions

from textreact.providers.base import Feature
from textreact.providers.credentials import KEY_VARIABLE, NO_KEY
from textreact.text.redaction import redact_secrets

NO_TOOLS = (
    "This model has no tool calling here, which function mode needs. "
    'Text mode works with any model: use mode="text", or --mode text.'
)
MAX_MESSAGE_CHARS = 600

_OVERFLOW_PATTERN = (
    r"context.(length|size|window).{0,20}exceed|exceed.{0,40}context|maximum context length"
    r"|maximum model length|longer than the model's context|context length (is|of) only"
    r"|(prompt|input) is too long|exceeds the maximum number of tokens"
    r"|greater than the context length|cannot truncate prompt"
)
_NO_TOOLS_PATTERN = (
    r"not support (tool|function)(s\b|.(call|use))|endpoints found that support tool use"
    r"|(tools|(tool|function).(calling|calls|use)) (is|are) (not (supported|enabled)|unsupported)"
    r"|enable-auto-tool-choice|tools param requires"
)
_MALFORMED_CALL_PATTERN = r"tool_use_failed|error parsing tool call|tool call parsing failed"
_REJECTION_PATTERN = (
    r"support|permit|allow|enabled|accept|unexpected|unrecognized|unknown|invalid|deprecated"
    r"|must|fail|not found"
)
_FEATURE_PATTERNS: dict[Feature, str] = {
    "usage": r"stream_options|include_usage",
    "stop": r"\bstop(.?sequences?)?\b",
    "temperature": r"temperature",
    "tool_choice": r"tool.choice|tool \W*none\b",
    "grammar": r"grammar|ebnf|structured.outputs",
    "system": r"system.(role|message|instruction|prompt)|['\"`]system['\"`]|developer instruction"
    r"|roles must alternate",
    "streaming": r"to stream this model|'param': 'stream'|streaming is not",
}
# The features whose value varies between requests, so that an error may concern one value only.
_FEATURES_WITH_VALUES = {"stop", "temperature", "tool_choice", "grammar"}
# The error rejects the parameter NAME itself, or every value except its default.
_UNSUPPORTED_PARAMETER_PATTERN = (
    r"(^|[-:.] |['\"`]|parameter )(NAME)\W{1,3}(parameter )?"
    r"(is|are) (not (supported|enabled)|unsupported|deprecated)"
    r"|(unsupported|unknown|unrecognized|unexpected) (request |keyword )?"
    r"(parameter|argument|field|name)s?( supplied)?\W{1,4}(NAME)"
    r"|not support (the )?(parameter\W{1,3})?\W?(NAME)\W?( parameter|\.( |$)|['\"][,}]|$)"
    r"|extra inputs are not permitted|only the default"
)
_PERMANENT_PATTERN = r"insufficient_quota|PerDay|requires more system memory"
_ERROR_TYPES: dict[int, type[exceptions.ModelError]] = {
    401: exceptions.ModelAuthenticationError,
    403: exceptions.ModelPermissionDeniedError,
    404: exceptions.ModelNotFoundError,
    408: exceptions.ModelTimeoutError,
    429: exceptions.ModelRateLimitError,
}


class UnknownFinishReasonError(exceptions.ModelError):
    """The reply ended with a finish reason that is not known to mean success."""


class ProviderFailure:
    """A client's exception with its chain of causes, since clients wrap each other's errors."""

    def __init__(self, error: Exception, secrets: Collection[str] = ()) -> None:
        self.error, self._secrets = error, secrets
        self._chain: list[Any] = [error]
        while (cause := self._chain[-1].__cause__) and cause not in self._chain:
            self._chain.append(cause)
        # The openai client converts the numeric code of an error inside a stream to a string.
        codes = (str(getattr(e, key, "")) for key in ("status_code", "code") for e in self._chain)
        self.status = next((int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)), None)
        # Types are compared by name, because each client has its own HTTP library.
        self._type_names = {cls.__name__ for e in self._chain for cls in type(e).__mro__}
        self._text = " ".join(f"{e} {getattr(e, 'body', '')}"[:20_000] for e in self._chain).strip()

    @property
    def is_overflow(self) -> bool:
        has_type = isinstance(self.error, exceptions.ContextOverflowError)
        return self.status != 429 and (has_type or self._matches(_OVERFLOW_PATTERN))

    @property
    def lacks_tools(self) -> bool:
        return self._matches(_NO_TOOLS_PATTERN)

    @property
    def is_malformed_call(self) -> bool:
        """True if the model wrote a native tool call that the server could not accept."""
        return self._matches(_MALFORMED_CALL_PATTERN)

    @property
    def is_unreachable(self) -> bool:
        return bool(self._type_names & {"ConnectError", "ConnectTimeout", "ConnectionRefusedError"})

    @property
    def is_stale(self) -> bool:
        """True if the client reused a pooled connection from an earlier `asyncio.run`."""
        return self._matches("event loop is closed|bound to a different event loop")

    @property
    def is_interrupted(self) -> bool:
        """True if the stream ended before the reply was complete."""
        network = {"NetworkError", "RemoteProtocolError", "ReadTimeout", "ConnectionResetError"}
        decoding = {"IncompleteStreamError", "JSONDecodeError", "UnknownApiResponseError"}
        if self.status or self.is_unreachable:
            return False
        has_type = bool(self._type_names & (network | decoding))
        return has_type or self._matches("no generation chunks")

    @property
    def is_transient(self) -> bool:
        if self._matches(_PERMANENT_PATTERN):
            return False
        if self.status:
            return self.status in (408, 429) or (self.status >= 500 and self.status != 501)
        # Ollama reports an error inside a stream as a ResponseError without a status.
        is_in_stream = self.is_interrupted or "ResponseError" in self._type_names
        return is_in_stream or self.is_unreachable or getattr(self.error, "is_retryable", False)

    def find_rejected_feature(self, features: Collection[Feature]) -> Feature | None:
        """Return the member of `features` that the error message rejects, if any."""
        # llama-server responds with 500 when a chat template raises an exception.
        if self.status not in (None, 400, 422, 500) or not self._matches(_REJECTION_PATTERN):
            return None
        patterns = _FEATURE_PATTERNS.items()
        return next(
            (f for f, pattern in patterns if f in features and self._matches(pattern)), None
        )

    def is_feature_unsupported(self, feature: Feature) -> bool:
        """Return whether the rejection of `feature` applies to all of its values."""
        pattern = _UNSUPPORTED_PARAMETER_PATTERN.replace("NAME", _FEATURE_PATTERNS[feature])
        return feature not in _FEATURES_WITH_VALUES or self._matches(pattern)

    def get_retry_delay(self) -> float | None:
        """Return the seconds in the `Retry-After` header or in Gemini's `RetryInfo`."""
        for error in self._chain:
            headers = getattr(getattr(error, "response", None), "headers", None) or {}
            details = json.dumps(getattr(error, "details", None), default=str)
            if delay := re.search(r'"retryDelay": "(\d+(?:\.\d+)?)s"', details):
                return float(delay[1])
            if re.fullmatch(r"\d+(\.\d+)?", retry_after := headers.get("retry-after", "")):
                return float(retry_after)
            with suppress(ValueError):
                return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time())
        return None

    def format_message(self) -> str:
        """Return the redacted message, including the parts of the body that the client omits."""
        message, root_cause = str(self.error), self._chain[-1]
        if self.is_unreachable:
            message = f"Cannot reach {self._get_address()} ({root_cause}). Is the server running?"
        elif self.is_interrupted:
            message = f"The reply was interrupted: {str(root_cause) or type(root_cause).__name__}"
        elif body := getattr(self.error, "body", None):
            if isinstance(body, dict):
                fields = (item for item in body.items() if item[0] not in ("type", "code", "param"))
                body = {key: value for key, value in fields if value and str(value) not in message}
            if body and str(body) not in message:
                message = f"{message} - {body}"
        return redact_secrets(message, self._secrets)[:MAX_MESSAGE_CHARS]

    def to_redacted_error(self, note: str = "", body_tail: bytes = b"") -> Exception:
        """Return the error to raise: the original if it is complete and contains no secret.

        `body_tail` is the end of the response. It is quoted if the reply ended abnormally, because
        the clients skip an error event whose shape they do not recognize.
        """
        if self.status in (401, 403) and NO_KEY in self._secrets:
            note = f"No key was sent; a base URL takes its key from {KEY_VARIABLE}."
        elif body_tail and (self.is_interrupted or "UnknownFinishReasonError" in self._type_names):
            tail = redact_secrets(body_tail.decode(errors="replace"), self._secrets).strip()
            note = f"The response ended with {tail[-MAX_MESSAGE_CHARS:]!r}"
        message, error_type = f"{self.format_message()} {note}".strip(), self._select_error_type()
        is_unchanged = message == str(self.error)[:MAX_MESSAGE_CHARS].strip()
        has_secret = redact_secrets(self._text, self._secrets) != self._text
        if error_type is None and is_unchanged and not has_secret:
            return self.error
        return (error_type or exceptions.ModelError)(message)

    def _select_error_type(self) -> type[exceptions.ModelError] | None:
        if self.is_overflow:
            return exceptions.ContextOverflowError
        if self.is_unreachable or self.is_interrupted:
            return exceptions.ModelConnectionError
        if self._matches("API_KEY_INVALID"):  # Gemini reports this with status 400.
            return exceptions.ModelAuthenticationError
        if not self.status:
            return None
        if self.status >= 500:
            return exceptions.ModelAPIError
        return _ERROR_TYPES.get(self.status, exceptions.ModelInvalidRequestError)

    def _get_address(self) -> str:
        for error in self._chain:
            with suppress(AttributeError, RuntimeError):  # An httpx error may have no request.
                url = error.request.url
                return f"{url.scheme}://{url.netloc.decode()}"
        return "the model's server"

    def _matches(self, pattern: str) -> bool:
        return bool(re.search(pattern, self._text, re.IGNORECASE))
