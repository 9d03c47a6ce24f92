"""What `ask` and `chat` do for the embedded model before and after they use it."""

from contextlib import ExitStack

from textreact.cli.common import print_note

DEFAULT_KEEP_LOADED_SECONDS = 0


def prepare_local_model(model_name: str | None, keep_loaded: int, cleanup: ExitStack) -> None:
    """Start loading the model, and keep it for `keep_loaded` seconds after `cleanup` closes."""
    from textreact.embedded.engine import preload_model
    from textreact.providers.credentials import GEMINI

    cleanup.callback(_keep_loaded, keep_loaded)
    preload_model(model_name or ("gemini" if GEMINI.key else "local"))


def _keep_loaded(seconds: int) -> None:
    from textreact.embedded.engine import keep_loaded

    if keep_loaded(seconds):
        print_note(f"The model stays in memory for {seconds} s, or until `textreact unload`.")
