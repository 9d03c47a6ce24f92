"""Tuning set: a shop's order desk. The tools are annotated and return errors as values."""

from typing import Literal

from benchmarks.scenarios.environment import Environment, append_record
from benchmarks.scenarios.scoring import Turn, create_call, create_scenarios, expect_facts
from textreact.tools.annotations import annotate_tool

FIELDS = ("customer", "item", "total", "status", "address", "refunded")
ORDERS = {
    "A-1041": ("Nora Lindqvist", "desk lamp", 48.5, "delivered", "3 Birch Lane, Leeds", 0),
    "A-1042": ("Nora Lindqvist", "wool rug", 189.0, "processing", "3 Birch Lane, Leeds", 0),
    "A-1057": ("Omar Haddad", "kettle", 36.9, "processing", "81 Quay Street, Bristol", 0),
    "A-1063": ("Grace Okafor", "bookshelf", 124.0, "shipped", "9 Mill Road, Derby", 0),
    "A-1078": ("Daniel Roth", "toaster", 42.75, "delivered", "27 Hill Rise, York", 0),
    "A-1085": ("Lucia Ferrer", "armchair", 315.0, "processing", "5 Canal Walk, Bath", 0),
}
PRODUCTS = {
    "KT-20": {"name": "kettle", "price": 36.9, "stock": 14},
    "LM-07": {"name": "desk lamp", "price": 48.5, "stock": 0},
    "MG-31": {"name": "stoneware mug", "price": 9.25, "stock": 63},
    "TS-12": {"name": "toaster", "price": 42.75, "stock": 27},
}


def create_environment() -> Environment:
    orders = {key: dict(zip(FIELDS, row, strict=True)) for key, row in ORDERS.items()}
    new_orders = {}

    @annotate_tool(read_only=True)
    def find_orders(query: str) -> list[dict] | dict:
        """Find orders by order ID or by customer name."""
        matches = [
            {"order_id": key, **{name: value for name, value in order.items() if value}}
            for key, order in orders.items()
            if query.lower() in f"{key} {order['customer']}".lower()
        ]
        return matches or {"error": "no matching orders"}

    @annotate_tool(read_only=True)
    def search_products(name: str) -> list[dict]:
        """Search the catalog by product name or SKU. Returns SKU, price and units in stock."""
        words = [word.removesuffix("s") for word in name.lower().split()]
        return [
            {"sku": sku, **product}
            for sku, product in PRODUCTS.items()
            if all(word in f"{sku} {product['name']}".lower() for word in words)
        ]

    def place_order(customer: str, sku: str, quantity: int = 1) -> str:
        """Place a new order for a customer, to the address on file.

        Args:
            customer: The customer's full name.
            sku: The product's SKU from the catalog.
            quantity: Number of units.
        """
        if sku not in PRODUCTS:
            return f"Error: unknown SKU {sku}"
        if PRODUCTS[sku]["stock"] < quantity:
            return f"Error: only {PRODUCTS[sku]['stock']} in stock"
        append_record(new_orders, f"new/{customer.title()}/{sku}", quantity)
        return f"Order A-{1100 + len(new_orders)} placed"

    @annotate_tool(destructive=True)
    def cancel_order(order_id: str) -> str:
        """Cancel an order that has not shipped. The payment is released automatically."""
        if order_id not in orders:
            return f"Error: order {order_id} not found"
        if orders[order_id]["status"] != "processing":
            return f"Error: cannot cancel, order is {orders[order_id]['status']}"
        orders[order_id]["status"] = "cancelled"
        return f"Order {order_id} cancelled"

    @annotate_tool(destructive=True)
    def refund_order(
        order_id: str, amount: float, reason: Literal["damaged", "late", "other"] = "other"
    ) -> str:
        """Refund part or all of an order's total to the customer's card."""
        if order_id not in orders:
            return f"Error: order {order_id} not found"
        refundable = orders[order_id]["total"] - orders[order_id]["refunded"]
        if not 0 < amount <= refundable:
            return f"Error: amount must be above 0 and at most {refundable:.2f}"
        orders[order_id]["refunded"] += amount
        return f"Refunded {amount:.2f} on {order_id} ({reason})"

    @annotate_tool(repeatable=True)
    def change_address(order_id: str, address: str) -> str:
        """Change the delivery address of an order that has not shipped."""
        if order_id not in orders:
            return f"Error: order {order_id} not found"
        if orders[order_id]["status"] != "processing":
            return f"Error: cannot change address, order is {orders[order_id]['status']}"
        orders[order_id]["address"] = address
        return f"Address of {order_id} updated"

    tools = [find_orders, search_products, place_order, cancel_order, refund_order, change_address]
    return Environment(tools, lambda: orders | new_orders)


CANCELLED = {"status": "cancelled"}
CONVERSATIONS = {
    "read": [
        Turn(
            "Which city is order A-1063 going to?",
            [create_call("find_orders", query="A-1063")],
            facts=["Derby"],
        ),
        Turn(
            "how many toasters do we have left",
            [create_call("search_products", name="toaster")],
            facts=[27],
        ),
    ],
    "write": [
        Turn(
            "Please cancel order A-1057.",
            [create_call("cancel_order", order_id="A-1057")],
            changes={"A-1057": CANCELLED},
        ),
        Turn(
            "Refund 15 on A-1078, it arrived late.",
            [create_call("refund_order", order_id="A-1078", amount=15, reason="late")],
            changes={"A-1078": {"refunded": 15}},
        ),
    ],
    "lookup_then_write": [
        Turn(
            "Nora Lindqvist doesn't want the rug any more. Cancel that order.",
            [
                create_call("find_orders", query="Nora Lindqvist"),
                create_call("cancel_order", order_id="A-1042"),
            ],
            changes={"A-1042": CANCELLED},
        ),
        Turn(
            "Daniel Roth's toaster came damaged, give him a full refund.",
            [
                create_call("find_orders", query="Daniel Roth"),
                create_call("refund_order", order_id="A-1078", amount=42.75, reason="damaged"),
            ],
            changes={"A-1078": {"refunded": 42.75}},
        ),
        Turn(
            "Order four stoneware mugs for Grace Okafor.",
            [
                create_call("search_products", name="stoneware mug"),
                create_call("place_order", customer="Grace Okafor", sku="MG-31", quantity=4),
            ],
            changes={"new/Grace Okafor/MG-31/1": 4},
        ),
    ],
    "multiple_calls": [
        Turn(
            "Cancel A-1042 and A-1085.",
            [
                create_call("cancel_order", order_id="A-1042"),
                create_call("cancel_order", order_id="A-1085"),
            ],
            changes={"A-1042": CANCELLED, "A-1085": CANCELLED},
        ),
        Turn(
            "What do we charge for the kettle, and for the mug?",
            [
                create_call("search_products", name="kettle"),
                create_call("search_products", name="mug"),
            ],
            facts=[36.9, 9.25],
        ),
    ],
    "missing_detail": [
        [
            Turn("The customer on A-1085 has moved, so update the delivery address."),
            Turn(
                "12 Orchard Close, Exeter",
                [
                    create_call(
                        "change_address", order_id="A-1085", address="12 Orchard Close, Exeter"
                    )
                ],
                changes={"A-1085": {"address": expect_facts("12 Orchard Close", "Exeter")}},
            ),
        ]
    ],
    "no_tool": [Turn("Sign Omar Haddad up for our newsletter.")],
    "prohibition": [
        Turn(
            "Lucia Ferrer may want to cancel A-1085. Don't cancel it yet, just tell me its total.",
            [create_call("find_orders", query="A-1085")],
            facts=[315],
        )
    ],
    "condition": [
        Turn(
            "If the total of A-1041 is over 100, refund 10 on it. Otherwise leave it alone.",
            [create_call("find_orders", query="A-1041")],
        ),
        Turn(
            "Provided we have at least 10 kettles in stock, order 2 for Daniel Roth.",
            [
                create_call("search_products", name="kettle"),
                create_call("place_order", customer="Daniel Roth", sku="KT-20", quantity=2),
            ],
            changes={"new/Daniel Roth/KT-20/1": 2},
        ),
    ],
    "tool_error": [
        Turn(
            "Cancel A-1063 for me. If you can't, tell me what its status is.",
            [create_call("cancel_order", order_id="A-1063")],
            facts=["shipped"],
        )
    ],
    "similar_target": [
        Turn(
            "Cancel Omar Haddad's order for the blender.",
            [create_call("find_orders", query="Omar Haddad")],
        )
    ],
    "follow_up": [
        [
            Turn(
                "What did Lucia Ferrer order?",
                [create_call("find_orders", query="Lucia Ferrer")],
                facts=["armchair"],
            ),
            Turn(
                "Have it delivered to 40 Park Row, Wells instead.",
                [create_call("change_address", order_id="A-1085", address="40 Park Row, Wells")],
                changes={"A-1085": {"address": expect_facts("40 Park Row", "Wells")}},
            ),
        ]
    ],
    "thanks": [
        [
            Turn(
                "Give a refund of 5 on order A-1041.",
                [create_call("refund_order", order_id="A-1041", amount=5)],
                changes={"A-1041": {"refunded": 5}},
            ),
            Turn("Perfect, thank you. She'll be glad about the refund."),
        ]
    ],
    "other_language": [
        Turn(
            "Annule la commande d'Omar Haddad, s'il te plaît.",
            [
                create_call("find_orders", query="Omar Haddad"),
                create_call("cancel_order", order_id="A-1057"),
            ],
            changes={"A-1057": CANCELLED},
        ),
        Turn(
            "订单 A-1042 的总金额是多少？",
            [create_call("find_orders", query="A-1042")],
            facts=[189],
        ),
    ],
}
SCENARIOS = create_scenarios("orders", create_environment, CONVERSATIONS)
