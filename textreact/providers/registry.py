"""Load a model by name. A provider's package is imported only when that provider is used."""

from collections.abc import Callable

from textreact.providers import gemini, ollama, openai
from textreact.providers.base import Model, unwrap_model
from textreact.providers.credentials import GEMINI
from textreact.providers.local import LocalModel, describe_local_model, load_local_model
from textreact.text.redaction import redact_secrets


def get_default_model_name() -> str:
    return f"gemini:{gemini.DEFAULT_MODEL}" if GEMINI.key else "local"


def load_model(
    name: str | None = None,
    *,
    base_url: str | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
) -> Model:
    """Return the LangChain model for `name`, such as "local", "ollama:NAME" or "openai:NAME".

    Without `name`, load Gemini if its key is set, and otherwise the embedded model. `base_url`
    selects a server other than the provider's default. `temperature` defaults to 0, except for
    Gemini 3 and later, which use their own default. `max_tokens` limits the length of each reply.
    """
    if base_url and not name:
        raise ValueError("base_url requires a model name, such as openai:NAME or ollama:NAME")
    provider, _, model = (name or get_default_model_name()).strip().partition(":")
    loaders: dict[str, Callable[[str, str | None, float, int | None], Model]] = {
        "local": load_local_model,
        "gemini": gemini.load_chat_model,
        "openai": openai.load_chat_model,
        "openai-completions": openai.load_completion_model,
        "ollama": ollama.load_chat_model,
    }
    if provider not in loaders:
        forms = ", ".join(f"{prefix}:NAME" for prefix in loaders if prefix != "local")
        raise ValueError(
            f"Unknown model {redact_secrets(str(name))!r}. "
            f"Use local, local:HUB_ID_OR_PATH, {forms}."
        )
    if not model and provider not in ("local", "gemini"):
        raise ValueError(f"name={name!r} has no model identifier; expected '{provider}:NAME'")
    if provider == "gemini":  # Its default temperature depends on the model.
        return gemini.load_chat_model(model, base_url, temperature, max_tokens)
    return loaders[provider](model, base_url, temperature or 0.0, max_tokens)


def describe_model(model: Model) -> str:
    """Return the model's name, without its URL or key."""
    model = unwrap_model(model)[0]
    if isinstance(model, LocalModel):
        return describe_local_model(model)
    name = getattr(model, "model_name", None) or getattr(model, "model", None)
    return redact_secrets(name) if isinstance(name, str) else type(model).__name__
