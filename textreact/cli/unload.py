"""`textreact unload`."""

from textreact.cli.common import print_note


def unload() -> None:
    """Free the memory of the embedded model that `--keep-loaded` left loaded."""
    from textreact.embedded.keep_alive import unload_engine

    print_note("Unloaded." if unload_engine() else "No model is waiting in memory.")
