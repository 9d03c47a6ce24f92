"""A harbour office. Used for tuning."""

from textreact import annotate_tool

from .scoring import Question

SHIPS = {
    "Marlin Star": ("Odile Varga", "Kessby", 840),
    "Grey Petrel": ("Tomas Brandt", "Ulvmouth", 365),
    "Northern Ada": ("Priya Okonkwo", "Port Sarn", 1290),
    "Tern": ("Lucan Frey", "Kessby", 72),
}
AGES = {"Odile Varga": 47, "Tomas Brandt": 58, "Priya Okonkwo": 39, "Lucan Frey": 26}
DISTANCES = {
    frozenset({"Kessby", "Ulvmouth"}): 214,
    frozenset({"Kessby", "Port Sarn"}): 633,
    frozenset({"Ulvmouth", "Port Sarn"}): 478,
}
FEES = {"Kessby": 35, "Ulvmouth": 52, "Port Sarn": 81}


@annotate_tool(read_only=True)
def ship_info(name: str) -> str:
    """Get a ship's captain, home port and cargo weight."""
    if name not in SHIPS:
        raise ValueError(f"no ship named {name!r}; the ships are {', '.join(SHIPS)}")
    captain, port, tonnes = SHIPS[name]
    return f"Captain: {captain}. Home port: {port}. Cargo: {tonnes} tonnes."


@annotate_tool(read_only=True)
def sailor_age(full_name: str) -> int:
    """Get the age of a sailor in years."""
    return AGES[full_name]


@annotate_tool(read_only=True)
def sea_distance(from_port: str, to_port: str) -> str:
    """Get the distance between two ports."""
    miles = DISTANCES.get(frozenset({from_port, to_port}))
    return f"{miles} nautical miles" if miles else f"Error: the ports are {', '.join(FEES)}"


@annotate_tool(read_only=True)
def hx7(port: str) -> str:
    """Look up the daily mooring fee of a port."""
    return f"{FEES[port]} crowns" if port in FEES else f"Error: the ports are {', '.join(FEES)}"


@annotate_tool(read_only=True)
def multiply(a: float, b: float) -> float:
    """Multiply two numbers."""
    return a * b


TOOLS = [ship_info, sailor_age, sea_distance, hx7, multiply]
QUESTIONS = [
    Question("Who is the captain of the Grey Petrel?", ("Tomas Brandt",), 1),
    Question("How old is Priya Okonkwo?", (39,), 1),
    Question("How far is it from Kessby to Port Sarn?", (633,), 1),
    Question("What is the daily mooring fee at Ulvmouth?", (52,), 1),
    Question("What is 387 times 46?", (17802,), 1),
    Question("How much cargo does the Northern Ada carry?", (1290,), 1),
    Question("How old is the captain of the Marlin Star?", (47,), 2),
    Question("What is the mooring fee in the home port of the Northern Ada?", (81,), 2),
    Question("How far is the Grey Petrel's home port from Port Sarn?", (478,), 2),
    Question("What does it cost to moor at Kessby for 13 days?", (455,), 2),
    Question("Give the ages of Lucan Frey and Tomas Brandt.", (26, 58), 2),
    Question("Who commands the ship Petrel?", ("Tomas Brandt",), 2),
    Question("What would 9 days of mooring cost in the Grey Petrel's home port?", (468,), 3),
    Question("How far apart are the home ports of the Tern and the Northern Ada?", (633,), 3),
    Question("What is the capital of Italy?", ("Rome",), 0),
    Question("Hi! Which colour do you get by mixing blue and yellow?", ("green",), 0),
]
