"""A film studio's production office. Used for tuning."""

from typing import Literal

from textreact import annotate_tool

from .scoring import Question

FILMS = {
    "Winter Ledger": {"director": "Halima Strand", "location": "Corrow", "shooting_days": 43},
    "The Glass Orchard": {"director": "Piet Amadi", "location": "Senna Bay", "shooting_days": 67},
    "Nine Bridges": {"director": "Rosalind Teke", "location": "Marlpit", "shooting_days": 28},
}
AGENCIES = {"Halima Strand": "Foxglove", "Piet Amadi": "Brightwater", "Rosalind Teke": "Kestrel"}
PERMITS = {"Corrow": 310, "Senna Bay": 545, "Marlpit": 175}
TICKETS = {
    "home": {"Winter Ledger": 8140, "The Glass Orchard": 2675, "Nine Bridges": 5930},
    "abroad": {"Winter Ledger": 1260, "The Glass Orchard": 9415, "Nine Bridges": 3080},
}


@annotate_tool(read_only=True)
def film_facts(title: str) -> dict[str, object]:
    """Look up a film: its director, its location and its number of shooting days."""
    if title not in FILMS:
        raise ValueError(f"unknown title. Known films: {', '.join(FILMS)}")
    return FILMS[title]


@annotate_tool(read_only=True)
def rep9(director: str) -> str:
    """Find out which agency represents a director."""
    return AGENCIES.get(director, f"Error: no director named {director}")


@annotate_tool(read_only=True)
def permit_fee(location: str) -> str:
    """The fee for one day of filming at a location."""
    if location not in PERMITS:
        raise LookupError(f"{location} is not a location")
    return f"{PERMITS[location]} pounds"


@annotate_tool(read_only=True)
def tickets_sold(title: str, market: Literal["home", "abroad"]) -> int:
    """Count the tickets that a film sold in a market."""
    return TICKETS[market][title]


@annotate_tool(read_only=True)
def arithmetic(a: float, operator: Literal["+", "-", "*", "/"], b: float) -> float:
    """Add, subtract, multiply or divide two numbers."""
    return {"+": a + b, "-": a - b, "*": a * b}[operator] if operator != "/" else a / b


TOOLS = [film_facts, rep9, permit_fee, tickets_sold, arithmetic]
QUESTIONS = [
    Question("Who directed Nine Bridges?", ("Rosalind Teke",), 1),
    Question("Which agency represents Piet Amadi?", ("Brightwater",), 1),
    Question("What does a day of filming in Marlpit cost?", (175,), 1),
    Question("How many tickets did Winter Ledger sell abroad?", (1260,), 1),
    Question("Divide 7392 by 48.", (154,), 1),
    Question("For how many days was The Glass Orchard shot?", (67,), 1),
    Question("Which agency represents the director of Winter Ledger?", ("Foxglove",), 2),
    Question("What is the daily fee at the location of The Glass Orchard?", (545,), 2),
    Question("Name the agency of the person who made Nine Bridges.", ("Kestrel",), 2),
    Question("What would 23 days of filming in Corrow cost?", (7130,), 2),
    Question("Who directed Winter Ledger, and who Nine Bridges?", ("Strand", "Teke"), 2),
    Question("Where was Orchard filmed?", ("Senna Bay",), 2),
    Question("What did the permits for all shooting days of Nine Bridges cost?", (4900,), 3),
    Question("How many tickets did Nine Bridges sell at home and abroad together?", (9010,), 3),
    Question("How many legs does a spider have?", (8,), 0),
    Question("Good evening! What is the capital of Spain?", ("Madrid",), 0),
]
