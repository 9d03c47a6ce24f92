"""A web shop's back office. Used for tuning."""

from typing import Literal

from textreact import annotate_tool
from textreact.tools.calculator import calculator

from .scoring import Question

ORDERS = {
    5012: {"customer_id": "C-77", "product": "brass lantern", "quantity": 14},
    5013: {"customer_id": "C-31", "product": "wool blanket", "quantity": 6},
    5027: {"customer_id": "C-58", "product": "oak stool", "quantity": 23},
}
CUSTOMERS = {
    "C-77": {"name": "Henrike Dalsgaard", "city": "Vellmar"},
    "C-31": {"name": "Joao Mbeki", "city": "Tarnwick"},
    "C-58": {"name": "Sunniva Roche", "city": "Eastholm"},
}
PRICES = {"brass lantern": 38.5, "wool blanket": 64, "oak stool": 117}
STOCK = {
    "north": {"brass lantern": 412, "wool blanket": 95, "oak stool": 18},
    "south": {"brass lantern": 57, "wool blanket": 260, "oak stool": 143},
}


@annotate_tool(read_only=True)
def get_order(order_id: int) -> dict[str, object]:
    """Return the customer id, product and quantity of an order."""
    if order_id not in ORDERS:
        raise LookupError(f"order {order_id} does not exist")
    return ORDERS[order_id]


@annotate_tool(read_only=True)
def crm_q(customer_id: str) -> dict[str, str]:
    """Return the name and city of a customer."""
    if customer_id not in CUSTOMERS:
        raise LookupError("unknown customer id; ids look like C-12")
    return CUSTOMERS[customer_id]


@annotate_tool(read_only=True)
def unit_price(product: str) -> str:
    """Return the price of one unit of a product."""
    if product not in PRICES:
        return f"Unknown product. We sell: {', '.join(PRICES)}."
    return f"{PRICES[product]} euros"


@annotate_tool(read_only=True)
def stock_level(product: str, warehouse: Literal["north", "south"]) -> int | str:
    """Return how many units of a product a warehouse holds."""
    return STOCK[warehouse].get(product, f"Unknown product. We sell: {', '.join(PRICES)}.")


TOOLS = [get_order, crm_q, unit_price, stock_level, calculator]
QUESTIONS = [
    Question("Which product was bought in order 5013?", ("wool blanket",), 1),
    Question("Where does customer C-58 live?", ("Eastholm",), 1),
    Question("How much is an oak stool?", (117,), 1),
    Question("Check the stock of brass lantern in the south warehouse.", (57,), 1),
    Question("Work out (1250 - 386) / 16.", (54,), 1),
    Question("I need the name of customer C-31.", ("Joao Mbeki",), 1),
    Question("What is the name of the customer who placed order 5012?", ("Henrike Dalsgaard",), 2),
    Question("Which city should order 5027 be shipped to?", ("Eastholm",), 2),
    Question("What is the unit price of the product in order 5013?", (64,), 2),
    Question("How much do 17 oak stools cost?", (1989,), 2),
    Question("How many units of the product in order 5027 are in the north warehouse?", (18,), 2),
    Question("What is the price of a lantern?", (38.5,), 2),
    Question("What is the total value of order 5012?", (539,), 3),
    Question("How many units of wool blanket do both warehouses hold together?", (355,), 3),
    Question("Which planet is closest to the sun?", ("Mercury",), 0),
    Question("Translate 'thank you' into French.", ("merci",), 0),
]
