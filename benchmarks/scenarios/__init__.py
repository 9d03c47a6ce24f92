"""Six unrelated sets of 20 model-written conversations, with tools that have side effects.

Each module in `SET_NAMES` exports `SCENARIOS`. Tune on `TUNING_SETS` only: a held-out set stops
being held out once its conversations or transcripts have influenced a prompt or a check.
"""

from importlib import import_module

from textreact.evals.scenario import Scenario

TUNING_SETS = ("files", "helpdesk", "orders")
HELD_OUT_SETS = ("calendar_events", "database", "tracker")
SET_NAMES = TUNING_SETS + HELD_OUT_SETS


def load_scenarios(set_name: str) -> list[Scenario]:
    return import_module(f"{__name__}.{set_name}").SCENARIOS
