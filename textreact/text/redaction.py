"""Remove credentials from text that is shown to a user or a model."""

import os
import re
from collections.abc import Iterable, Mapping

# Shorter keys are placeholders, such as "none" or "ollama", and occur in ordinary words.
MIN_SECRET_CHARS = 7
_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL)S?(_|$)|_(PASS|PWD|PAT|AUTH)$",
    re.IGNORECASE,
)


def redact_secrets(text: str, secrets: Iterable[str] = ()) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= MIN_SECRET_CHARS:
            text = text.replace(secret, "***")
    text = re.sub(r"(?<=://)[^/\s]{1,500}@", "***@", text)
    return re.sub(r"(?i)([?&][\w-]{0,30}(?:key|token|secret|sig)=)[^&\s'\"]+", r"\1***", text)


def find_environment_secrets(environment: Mapping[str, str] = os.environ) -> list[str]:
    """Return the values of the environment variables whose names mark them as credentials."""
    return [value.strip() for name, value in environment.items() if _SECRET_NAME.search(name)]
