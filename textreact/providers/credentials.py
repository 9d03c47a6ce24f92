"""Resolve the URL of a named model, and the credentials that may be sent to it."""

import os
from base64 import b64encode
from dataclasses import dataclass, field
from importlib.util import find_spec
from urllib.parse import unquote, urlsplit

KEY_VARIABLE = "TEXTREACT_API_KEY"
# A placeholder key. Given no key, a client would send the provider's key from the environment.
NO_KEY = "none"
CONNECT_TIMEOUT_SECONDS = 5.0
READ_TIMEOUT_SECONDS = 600.0


@dataclass(frozen=True)
class ServerSettings:
    url: str | None
    """None for the provider's default URL."""
    key: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)


@dataclass(frozen=True)
class ProviderDefaults:
    """A provider's default URL, and the environment variables for its URL and its key."""

    url: str
    url_variables: tuple[str, ...]
    key_variables: tuple[str, ...]
    requires_key: bool = True
    default_port: int | None = None
    """The port of a base URL that has neither a scheme nor a port."""

    @property
    def key(self) -> str | None:
        return read_environment(*self.key_variables)

    def resolve_server(self, base_url: str | None) -> ServerSettings:
        """Use the provider's key only for its default URL or the URL in `url_variables`."""
        configured_url = read_environment(*self.url_variables)
        url = base_url or configured_url
        url, headers = self._parse_url(url) if url else (None, {})
        is_trusted = not base_url or (
            self._get_origin(base_url) == self._get_origin(configured_url or self.url)
        )
        key = (self.key if is_trusted else None) or (url and read_environment(KEY_VARIABLE))
        if self.requires_key and not (key or url):
            raise ValueError(
                f"This model needs a key: set {' or '.join(self.key_variables)}. "
                "For a server of your own, give base_url (--base-url)."
            )
        if key and not (key.isascii() and key.isprintable()):
            raise ValueError("The API key contains a control character or a non-ASCII character")
        return ServerSettings(url, key or NO_KEY, headers)

    def _get_origin(self, url: str) -> tuple[str, str]:
        parts = urlsplit(self._parse_url(url)[0])
        return parts.scheme, parts.netloc.lower()

    def _parse_url(self, url: str) -> tuple[str, dict[str, str]]:
        """Normalize `url`, and move its user and password to a header, since clients log URLs."""
        # The error messages omit the URL, because the invalid part may be a password.
        has_scheme = "://" in url
        try:
            parts = urlsplit(url.strip() if has_scheme else f"http://{url.strip()}")
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or "@" in parts.path:
            raise ValueError("base_url is not valid; expected a URL like http://localhost:8080/v1")
        if parts.query or parts.fragment:
            raise ValueError(f"base_url must not have a ? or # part. Put a key in {KEY_VARIABLE}.")
        user_info, _, host = parts.netloc.rpartition("@")
        if self.default_port and not (has_scheme or parts.port):
            host = f"{host.removesuffix(':')}:{self.default_port}"
        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}".encode()
        headers = {"Authorization": f"Basic {b64encode(login).decode()}"} if user_info else {}
        return parts._replace(netloc=host).geturl().rstrip("/"), headers


GEMINI = ProviderDefaults(
    "https://generativelanguage.googleapis.com",
    ("GOOGLE_GEMINI_BASE_URL",),
    ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
)


def require_extra(extra: str) -> None:
    if not find_spec(f"langchain_{extra}"):
        raise ImportError(f"This model needs the extra `{extra}`: pip install '.[{extra}]'")


def read_environment(*variables: str) -> str | None:
    """Return the first value of `variables` that is not blank."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in variables)), None)
