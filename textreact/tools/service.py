"""A client for a JSON web service, whose errors tell a model what to do next."""

import logging
import threading
import time
import weakref
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx
from langchain_core.tools import ToolException

from textreact.tools.results import render_result

_RETRYABLE_STATUSES = (429, 502, 503, 504)
_MAX_ATTEMPTS = 4
_MAX_CONCURRENT_REQUESTS = 3  # Wikimedia's limit.
_MAX_REASON_CHARS = 300
logger = logging.getLogger(__name__)


class ServiceError(ToolException):
    """The service failed or refused the request. An empty result is not this error."""


def create_unavailable_error(name: str, macro: str, detail: object, hint: str = "") -> ServiceError:
    """Create the error for the service `name`, whose problem the template's `macro` describes."""
    return ServiceError(render_result("unavailable", name, render_result(macro, detail), hint))


class Service:
    """A thread-safe client that retries a request while the server is busy.

    Args:
        name: The service's name in error messages.
        timeout: The seconds that one request may take.
        retry_timeout: The most seconds to wait, in total, between the attempts of one request.
        contact: The operator's email address or URL, for the User-Agent header.
        rate_limit_hint: Tells the user how to avoid HTTP 429 and 403.
    """

    def __init__(
        self,
        name: str,
        *,
        timeout: float = 10,
        retry_timeout: float = 10,
        contact: str = "",
        rate_limit_hint: str = "",
    ) -> None:
        self._name, self._timeout, self._retry_timeout = name, timeout, retry_timeout
        self._rate_limit_hint = rate_limit_hint
        self._semaphore = threading.Semaphore(_MAX_CONCURRENT_REQUESTS)
        user_agent = f"textreact ({' '.join(contact.split())})" if contact else "textreact"
        self._client = httpx.Client(
            timeout=timeout, follow_redirects=True, headers={b"User-Agent": user_agent.encode()}
        )
        weakref.finalize(self, self._client.close)

    def get(self, url: str, params: Mapping[str, str | float]) -> dict[str, Any]:
        """Return the JSON object at `url`, or raise `ServiceError`."""
        total_delay = 0.0
        for attempt in range(1, _MAX_ATTEMPTS + 1):
            response = self._send_request(url, params)
            status = response.status_code
            hint = self._rate_limit_hint if status in (403, 429) else ""
            if status not in _RETRYABLE_STATUSES:
                return self._parse_body(response, hint)
            delay = _parse_retry_after(response, default=2 ** (attempt - 1))
            total_delay += delay
            if attempt == _MAX_ATTEMPTS or total_delay > self._retry_timeout:
                break
            if hint:
                logger.warning(
                    "%s is rate limited; retrying in %.0f s. %s", self._name, delay, hint
                )
            time.sleep(delay)
        raise create_unavailable_error(self._name, "is_busy", status, hint)

    def _send_request(self, url: str, params: Mapping[str, str | float]) -> httpx.Response:
        try:
            with self._semaphore:
                return self._client.get(httpx.URL(url).copy_merge_params(params))
        except httpx.TimeoutException as error:
            raise create_unavailable_error(self._name, "did_not_answer", self._timeout) from error
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # The error's message may contain the URL, and the URL may contain a key.
            cause = type(error).__name__
            raise create_unavailable_error(self._name, "is_unreachable", cause) from error

    def _parse_body(self, response: httpx.Response, hint: str) -> dict[str, Any]:
        try:
            body = response.json()
        except ValueError:
            body = None
        if not isinstance(body, dict):
            raise create_unavailable_error(self._name, "sent_no_data", response.status_code, hint)
        if error := body.get("error"):
            # MediaWiki gives the reason in error.info, and Open-Meteo in reason.
            reason = (
                error.get("info", error) if isinstance(error, dict) else body.get("reason", error)
            )
            raise ServiceError(
                render_result("refused", self._name, str(reason)[:_MAX_REASON_CHARS])
            )
        if response.is_error:
            raise create_unavailable_error(
                self._name, "failed", f"HTTP {response.status_code}", hint
            )
        return body


def _parse_retry_after(response: httpx.Response, default: float) -> float:
    """Return the seconds in the Retry-After header, which holds a number or a date."""
    value = response.headers.get("Retry-After", "")
    if value.isdecimal():
        return float(value)
    date = parsedate_tz(value)
    return max(0, mktime_tz(date) - time.time()) if date else default
