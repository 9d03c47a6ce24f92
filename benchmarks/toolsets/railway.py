"""A freight railway. Used for tuning."""

from typing import Literal

from textreact import annotate_tool

from .scoring import Question

TRAINS = {
    "Grey Heron": "Driver: Maud Ekberg. Destination: Orlow. Wagons: 18.",
    "Night Owl": "Driver: Tariq Fenn. Destination: Pellam. Wagons: 26.",
    "Red Kite": "Driver: Ilse Varga. Destination: Quarne. Wagons: 11.",
}
DRIVERS = {"Maud Ekberg": "555-0164", "Tariq Fenn": "555-0129", "Ilse Varga": "555-0187"}
KILOMETRES = {"Orlow": 342, "Pellam": 128, "Quarne": 519}
TARIFFS = {"coal": (46, 71), "timber": (58, 93), "grain": (37, 64)}


@annotate_tool(read_only=True)
def train_info(train: str) -> str:
    """Look up a train's driver, destination and number of wagons."""
    if train not in TRAINS:
        raise ValueError(f"no train called {train!r}; known trains: {', '.join(TRAINS)}")
    return TRAINS[train]


@annotate_tool(read_only=True)
def dir7(driver: str) -> str:
    """Phone number of a driver, by full name."""
    return DRIVERS.get(driver, "Error: no such driver")


@annotate_tool(read_only=True)
def distance_to(town: str) -> str:
    """Distance in km from the yard to a town."""
    return f"{KILOMETRES[town]} km" if town in KILOMETRES else "Error: unknown town"


@annotate_tool(read_only=True)
def tariff(cargo: str, service: Literal["standard", "express"]) -> str:
    """The charge for one wagon of a cargo."""
    if cargo not in TARIFFS:
        return f"Error: cargo must be one of {', '.join(TARIFFS)}"
    return f"{TARIFFS[cargo][service == 'express']} crowns"


@annotate_tool(read_only=True)
def multiply(a: float, b: float) -> float:
    """Multiply two numbers."""
    return a * b


TOOLS = [train_info, dir7, distance_to, tariff, multiply]
QUESTIONS = [
    Question("Who drives the Night Owl?", ("Tariq Fenn",), 1),
    Question("How far is Quarne from the yard?", (519,), 1),
    Question("What number do I ring to reach Ilse Varga?", ("555-0187",), 1),
    Question("What does one express wagon of timber cost?", (93,), 1),
    Question("What is 487 times 63?", (30681,), 1),
    Question("How many wagons does the Red Kite pull?", (11,), 1),
    Question("What is the phone number of the Grey Heron's driver?", ("555-0164",), 2),
    Question("How far from the yard is the Night Owl's destination?", (128,), 2),
    Question("What would 14 standard wagons of grain cost?", (518,), 2),
    Question("Where is the Heron going?", ("Orlow",), 2),
    Question("How far from the yard are Pellam and Orlow?", (128, 342), 2),
    Question("How long is a round trip from the yard to Pellam, in km?", (256,), 2),
    Question("What is the standard charge if all the Red Kite's wagons carry coal?", (506,), 3),
    Question("How many km are 4 runs to the Grey Heron's destination?", (1368,), 3),
    Question("What is the capital of Japan?", ("Tokyo",), 0),
    Question("How many days are in a week?", (7,), 0),
]
