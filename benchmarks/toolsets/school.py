"""A music school's records. Used for tuning."""

from textreact import annotate_tool
from textreact.tools.calculator import calculator

from .scoring import Question

PUPILS = {
    "Wren Achebe": {"course": "CEL2", "lessons_taken": 18},
    "Matteo Lindqvist": {"course": "HRP1", "lessons_taken": 7},
    "Yara Novak": {"course": "OBO3", "lessons_taken": 31},
}
COURSES = {
    "CEL2": {"teacher": "Bastian Orlo", "room": "Larch Hall", "lesson_price": 44},
    "HRP1": {"teacher": "Cleo Marangos", "room": "Attic Studio", "lesson_price": 59},
    "OBO3": {"teacher": "Idris Pell", "room": "Garden Room", "lesson_price": 36},
}
EXTENSIONS = {"Bastian Orlo": 4471, "Cleo Marangos": 4902, "Idris Pell": 4138}
SEATS = {"Larch Hall": 120, "Attic Studio": 16, "Garden Room": 45}


@annotate_tool(read_only=True)
def pupil_record(pupil: str) -> dict[str, object]:
    """Fetch a pupil's course code and number of lessons taken."""
    if pupil not in PUPILS:
        raise LookupError(f"give a full name, one of {', '.join(PUPILS)}")
    return PUPILS[pupil]


@annotate_tool(read_only=True)
def course_details(code: str) -> dict[str, object] | str:
    """Fetch the teacher, room and lesson price of a course."""
    return COURSES.get(code, f"Error: course codes are {', '.join(COURSES)}")


@annotate_tool(read_only=True)
def tbl4(teacher: str) -> int:
    """Fetch the phone extension of a teacher."""
    return EXTENSIONS[teacher]


@annotate_tool(read_only=True)
def room_capacity(room: str) -> str:
    """Fetch the number of seats in a room."""
    return f"{SEATS[room]} seats" if room in SEATS else f"Error: rooms are {', '.join(SEATS)}"


TOOLS = [pupil_record, course_details, tbl4, room_capacity, calculator]
QUESTIONS = [
    Question("Which course is Yara Novak on?", ("OBO3",), 1),
    Question("Who teaches HRP1?", ("Cleo Marangos",), 1),
    Question("What is Idris Pell's phone extension?", (4138,), 1),
    Question("How many people can sit in Larch Hall?", (120,), 1),
    Question("Compute 73 * 19 + 208.", (1595,), 1),
    Question("Tell me the price of a lesson in course CEL2.", (44,), 1),
    Question("Who is Wren Achebe's teacher?", ("Bastian Orlo",), 2),
    Question("What is the phone extension of the teacher of HRP1?", (4902,), 2),
    Question("How many seats has the room where OBO3 is taught?", (45,), 2),
    Question("What do 26 lessons of HRP1 cost?", (1534,), 2),
    Question("In which room does Matteo Lindqvist have his course?", ("Attic Studio",), 2),
    Question("How many lessons has Yara taken?", (31,), 2),
    Question("Which extension do I dial to reach Yara Novak's teacher?", (4138,), 3),
    Question("How many seats do Larch Hall and the Garden Room have in total?", (165,), 3),
    Question("Which ocean lies between Europe and America?", ("Atlantic",), 0),
    Question("Who wrote Romeo and Juliet?", ("Shakespeare",), 0),
]
