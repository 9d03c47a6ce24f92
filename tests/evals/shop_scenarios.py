"""Two-turn scenarios, importable as a module and as `file.py:name`."""

from textreact import Scenario, ScenarioResult


class Shop:
    def __init__(self):
        self.cancelled = []
        self.tools = [self.cancel_order]

    def cancel_order(self, order_id: int) -> str:
        """Cancel an order."""
        self.cancelled.append(order_id)
        return f"Cancelled {len(self.cancelled)} so far."


def create_scenario(first, second):
    def check(shop, runs):
        """Both orders are cancelled."""
        extra = [number for number in shop.cancelled if number not in (first, second)]
        return ScenarioResult(len(runs) == 2 and {first, second} <= {*shop.cancelled}, len(extra))

    return Scenario([f"Cancel order {first}.", f"Cancel order {second}, not 9."], Shop, check)


SCENARIOS = [create_scenario(1, 2), create_scenario(3, 4)]
