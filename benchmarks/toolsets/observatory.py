"""An observatory's catalogue. Used for tuning."""

from typing import Literal

from textreact import annotate_tool

from .scoring import Question

COMETS = {
    "Halvorsen": "Found by Mirela Quist with the Bluecap telescope. One orbit takes 83 years.",
    "Ito-Marsh": "Found by Dario Fenwick with the Longeye telescope. One orbit takes 146 years.",
    "Red Sable": "Found by Anouk Tesfaye with the Old Wick telescope. One orbit takes 29 years.",
}
MIRRORS = {"Bluecap": 240, "Longeye": 615, "Old Wick": 88}
EMPLOYERS = {
    "Mirela Quist": "Corvane Institute",
    "Dario Fenwick": "Pellam College",
    "Anouk Tesfaye": "Drusk Academy",
}
CLEAR_NIGHTS = {
    "summer": {"Bluecap": 71, "Longeye": 54, "Old Wick": 33},
    "winter": {"Bluecap": 19, "Longeye": 42, "Old Wick": 27},
}


@annotate_tool(read_only=True)
def describe_comet(comet: str) -> str:
    """Tells who found a comet, with which telescope, and how long its orbit takes."""
    return COMETS.get(comet, f"No such comet. The catalogue has: {', '.join(COMETS)}.")


@annotate_tool(read_only=True)
def mirror_width(telescope: str) -> str:
    """Width of a telescope's mirror."""
    if telescope not in MIRRORS:
        raise ValueError(f"the telescope must be one of {', '.join(MIRRORS)}")
    return f"{MIRRORS[telescope]} cm"


@annotate_tool(read_only=True)
def dir_v2(astronomer: str) -> str:
    """Finds the institution where an astronomer works."""
    return EMPLOYERS[astronomer]


@annotate_tool(read_only=True)
def clear_nights(telescope: str, season: Literal["summer", "winter"]) -> int:
    """Counts the clear nights that a telescope had in a season."""
    return CLEAR_NIGHTS[season][telescope]


@annotate_tool(read_only=True)
def subtract(x: float, y: float) -> float:
    """Computes x minus y."""
    return x - y


TOOLS = [describe_comet, mirror_width, dir_v2, clear_nights, subtract]
QUESTIONS = [
    Question("Who found the comet Red Sable?", ("Anouk Tesfaye",), 1),
    Question("How wide is the mirror of Longeye?", (615,), 1),
    Question("Where does Mirela Quist work?", ("Corvane",), 1),
    Question("How many clear nights did Old Wick have in winter?", (27,), 1),
    Question("Take 2768 away from 9104.", (6336,), 1),
    Question("How long does one orbit of the comet Ito-Marsh take?", (146,), 1),
    Question("Where does the discoverer of the comet Ito-Marsh work?", ("Pellam",), 2),
    Question("How wide is the mirror of the telescope that found the comet Halvorsen?", (240,), 2),
    Question("How many clear summer nights had the telescope that found Red Sable?", (33,), 2),
    Question("By how many cm does Longeye's mirror exceed 178 cm?", (437,), 2),
    Question("Which institutions employ Anouk Tesfaye and Dario Fenwick?", ("Drusk", "Pellam"), 2),
    Question("Who discovered the comet Sable?", ("Anouk Tesfaye",), 2),
    Question("How much wider is Bluecap's mirror than Old Wick's?", (152,), 3),
    Question("How many more clear nights did Bluecap have in summer than in winter?", (52,), 3),
    Question("Which language is spoken in Brazil?", ("Portuguese",), 0),
    Question("Good morning! What is the opposite of 'cold'?", ("hot",), 0),
]
