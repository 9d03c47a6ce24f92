"""A veterinary clinic. Held out: never tune on it."""

from typing import Literal

from textreact import annotate_tool

from .scoring import Question

PETS = {
    "Biscuit": {"species": "beagle", "owner": "Maren Oduya", "weight_kg": 12},
    "Pepper": {"species": "parrot", "owner": "Ilya Castell", "weight_kg": 2},
    "Big Moss": {"species": "mastiff", "owner": "Wanda Thorsby", "weight_kg": 68},
}
STREETS = {
    "Maren Oduya": "Quarry Lane",
    "Ilya Castell": "Fennel Street",
    "Wanda Thorsby": "Larch Walk",
}
DOSES = {"Velorin": 37, "Tamprex": 19}
VETS = {
    "monday": {"morning": "Dr Halloran", "afternoon": "Dr Sefu"},
    "friday": {"morning": "Dr Brixey", "afternoon": "Dr Nakamori"},
}


@annotate_tool(read_only=True)
def pet_record(pet: str) -> dict[str, object]:
    """Fetch a pet's record: species, owner and weight."""
    if pet not in PETS:
        raise LookupError(f"{pet!r} is not registered. Registered pets: {', '.join(PETS)}")
    return PETS[pet]


@annotate_tool(read_only=True)
def lk2(person: str) -> str:
    """Find the street that a person lives on."""
    return STREETS.get(person, "Error: nobody of that name is on file")


@annotate_tool(read_only=True)
def dose_per_kg(medicine: str) -> str:
    """How many mg of a medicine to give for each kg of body weight."""
    return f"{DOSES[medicine]} mg per kg"


@annotate_tool(read_only=True)
def vet_on_duty(day: Literal["monday", "friday"], shift: Literal["morning", "afternoon"]) -> str:
    """Name the vet who works a shift on a day."""
    return VETS[day][shift]


@annotate_tool(read_only=True)
def product(first: float, second: float) -> float:
    """Return first times second."""
    return first * second


TOOLS = [pet_record, lk2, dose_per_kg, vet_on_duty, product]
QUESTIONS = [
    Question("What kind of animal is Pepper?", ("parrot",), 1),
    Question("Which street does Wanda Thorsby live on?", ("Larch Walk",), 1),
    Question("What is the dose of Tamprex per kg?", (19,), 1),
    Question("Who is on duty on Friday afternoon?", ("Nakamori",), 1),
    Question("Multiply 729 by 58.", (42282,), 1),
    Question("Tell me how heavy Big Moss is.", (68,), 1),
    Question("On which street does Biscuit's owner live?", ("Quarry Lane",), 2),
    Question("Where does the owner of Pepper live?", ("Fennel Street",), 2),
    Question("How many mg of Velorin does a dog of 23 kg need?", (851,), 2),
    Question("What is 14 times the weight of Big Moss?", (952,), 2),
    Question("Who owns Biscuit, and who owns Pepper?", ("Oduya", "Castell"), 2),
    Question("Who is the owner of Moss?", ("Thorsby",), 2),
    Question("How many mg of Tamprex does Big Moss need?", (1292,), 3),
    Question("Which streets do Ilya Castell and Biscuit's owner live on?", ("Fennel", "Quarry"), 3),
    Question("Which gas do plants take from the air?", ("carbon dioxide",), 0),
    Question("Thanks! What is the largest ocean on Earth?", ("Pacific",), 0),
]
