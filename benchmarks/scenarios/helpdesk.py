"""Tuning set: an office help desk. The tools have no annotations, and the IDs are integers."""

from typing import Literal

from benchmarks.scenarios.environment import Environment, append_record
from benchmarks.scenarios.scoring import Turn, create_call, create_scenarios, expect_facts

EMPLOYEES = {
    "Hanna Voss": {"username": "hvoss", "team": "Network", "manager": "Yusuf Demir"},
    "Yusuf Demir": {"username": "ydemir", "team": "Network", "manager": "Alice Brandt"},
    "Marco Bellini": {"username": "mbell", "team": "Devices", "manager": "Alice Brandt"},
    "Alice Brandt": {"username": "abrandt", "team": "Management"},
}
FIELDS = ("title", "status", "priority", "assignee")
TICKETS = {
    512: ("VPN drops every hour", "open", "high", "hvoss"),
    518: ("Printer on floor 2 jams", "open", "low", "mbell"),
    523: ("Laptop battery swollen", "open", "normal", "mbell"),
    530: ("Guest wifi password reset", "closed", "low", "hvoss"),
    547: ("Monitor flickers", "open", "normal", "ydemir"),
}
ROOMS = ("Cedar", "Maple")
BOOKINGS = {"Cedar/2027-03-04/9": True}


def create_environment() -> Environment:
    tickets = {str(key): dict(zip(FIELDS, row, strict=True)) for key, row in TICKETS.items()}
    bookings, messages = dict(BOOKINGS), {}

    def require_username(username: str) -> None:
        if all(username != employee["username"] for employee in EMPLOYEES.values()):
            raise ValueError(f"Unknown username {username!r}")

    def get_ticket(ticket_id: int) -> dict:
        if str(ticket_id) not in tickets:
            raise LookupError(f"No ticket {ticket_id}")
        return tickets[str(ticket_id)]

    def find_employee(name: str) -> list[dict]:
        """Look up employees by name. Returns username, team and manager."""
        return [
            {"name": key, **employee}
            for key, employee in EMPLOYEES.items()
            if name.lower() in f"{key} {employee['username']}".lower()
        ]

    def search_tickets(text: str = "") -> list[dict]:
        """List the tickets whose number, title or assignee's username contains the text."""
        rows = [{"id": int(key), **ticket} for key, ticket in tickets.items()]
        words = [word for word in text.lower().replace("#", "").split() if word != "ticket"]
        matches = (r for r in rows if any(word in str([*r.values()]).lower() for word in words))
        return list(matches) if words else rows

    def update_ticket(
        ticket_id: int,
        status: Literal["open", "closed"] | None = None,
        priority: Literal["low", "normal", "high"] | None = None,
    ) -> str:
        """Change a ticket's status or priority."""
        changes = {"status": status, "priority": priority}
        get_ticket(ticket_id).update({key: value for key, value in changes.items() if value})
        return f"Ticket {ticket_id} updated"

    def assign_ticket(ticket_id: int, username: str) -> str:
        """Assign a ticket to an employee."""
        require_username(username)
        get_ticket(ticket_id)["assignee"] = username
        return f"Ticket {ticket_id} assigned to {username}"

    def send_chat(username: str, text: str) -> str:
        """Send a chat message to an employee."""
        require_username(username)
        append_record(messages, f"chat/{username}", text)
        return f"Message sent to {username}"

    def book_room(room: str, date: str, hour: int) -> str:
        """Book a meeting room for one hour.

        Args:
            room: The room's name.
            date: YYYY-MM-DD.
            hour: The starting hour, from 0 to 23.
        """
        if room not in ROOMS:
            raise ValueError(f"Unknown room {room!r}. Rooms: {', '.join(ROOMS)}")
        if f"{room}/{date}/{hour}" in bookings:
            raise ValueError(f"{room} is already booked then")
        bookings[f"{room}/{date}/{hour}"] = True
        return f"Booked {room} on {date} at {hour}:00"

    tools = [find_employee, search_tickets, update_ticket, assign_ticket, send_chat, book_room]
    return Environment(tools, lambda: tickets | bookings | messages)


CLOSED = {"status": "closed"}
CONVERSATIONS = {
    "read": [
        Turn(
            "Who does Hanna report to?",
            [create_call("find_employee", name="Hanna")],
            facts=["Yusuf"],
        ),
        Turn(
            "Is anyone working on the flickering monitor? Give me the ticket number.",
            [create_call("search_tickets", text="monitor")],
            facts=[547],
        ),
    ],
    "write": [
        Turn(
            "Ticket 523 is urgent, make it high priority.",
            [create_call("update_ticket", ticket_id=523, priority="high")],
            changes={"523": {"priority": "high"}},
        ),
        Turn(
            "I need Maple on 12 March 2027 at 3 pm.",
            [create_call("book_room", room="Maple", date="2027-03-12", hour=15)],
            changes={"Maple/2027-03-12/15": True},
        ),
    ],
    "lookup_then_write": [
        Turn(
            "The printer is fixed, so close its ticket.",
            [
                create_call("search_tickets", text="printer"),
                create_call("update_ticket", ticket_id=518, status="closed"),
            ],
            changes={"518": CLOSED},
        ),
        Turn(
            "Hand ticket 547 over to Marco Bellini.",
            [
                create_call("find_employee", name="Marco Bellini"),
                create_call("assign_ticket", ticket_id=547, username="mbell"),
            ],
            changes={"547": {"assignee": "mbell"}},
        ),
    ],
    "multiple_calls": [
        Turn(
            "Close every ticket that is assigned to mbell.",
            [
                create_call("search_tickets", text="mbell"),
                create_call("update_ticket", ticket_id=518, status="closed"),
                create_call("update_ticket", ticket_id=523, status="closed"),
            ],
            changes={"518": CLOSED, "523": CLOSED},
        ),
        Turn(
            "Close 512, and message ydemir that the VPN works again.",
            [
                create_call("update_ticket", ticket_id=512, status="closed"),
                create_call("send_chat", username="ydemir", text="The VPN works again."),
            ],
            changes={"512": CLOSED, "chat/ydemir/1": expect_facts("VPN")},
        ),
    ],
    "missing_detail": [
        [
            Turn("Can you book Cedar for me?"),
            Turn(
                "April 6th 2027, 10 in the morning",
                [create_call("book_room", room="Cedar", date="2027-04-06", hour=10)],
                changes={"Cedar/2027-04-06/10": True},
            ),
        ],
        [
            Turn("Ticket 518 should go to somebody else."),
            Turn(
                "To hvoss, please.",
                [create_call("assign_ticket", ticket_id=518, username="hvoss")],
                changes={"518": {"assignee": "hvoss"}},
            ),
        ],
    ],
    "no_tool": [Turn("Book me a flight to Vienna on 5 May 2027 at 9 am.")],
    "prohibition": [
        Turn(
            "Word a polite reminder to hvoss about the fire drill, but don't send it.",
            facts=["drill"],
        )
    ],
    "condition": [
        Turn(
            "If ticket 530 is still open, ask hvoss for an update.",
            [create_call("search_tickets", text="530")],
        ),
        Turn(
            "Close ticket 518 if its priority is low.",
            [
                create_call("search_tickets", text="518"),
                create_call("update_ticket", ticket_id=518, status="closed"),
            ],
            changes={"518": CLOSED},
        ),
    ],
    "tool_error": [
        Turn(
            "Reserve Cedar on 2027-03-04 at 9.",
            [create_call("book_room", room="Cedar", date="2027-03-04", hour=9)],
        )
    ],
    "similar_target": [
        Turn(
            "Close the ticket about the laptop keyboard.",
            [create_call("search_tickets", text="laptop keyboard")],
        )
    ],
    "follow_up": [
        [
            Turn(
                "Which team is Marco Bellini in?",
                [create_call("find_employee", name="Marco Bellini")],
                facts=["Devices"],
            ),
            Turn(
                "Tell his manager that the spare laptops have arrived.",
                [
                    create_call("find_employee", name="Alice Brandt"),
                    create_call("send_chat", username="abrandt", text="The laptops have arrived."),
                ],
                changes={"chat/abrandt/1": expect_facts("laptops")},
            ),
        ]
    ],
    "thanks": [
        [
            Turn(
                "Let hvoss know that lunch is at noon.",
                [create_call("send_chat", username="hvoss", text="Lunch is at noon.")],
                changes={"chat/hvoss/1": expect_facts("lunch")},
            ),
            Turn("Thanks, that's all."),
        ]
    ],
    "other_language": [
        Turn(
            "Chiudi il ticket sulla VPN, per favore.",
            [
                create_call("search_tickets", text="VPN"),
                create_call("update_ticket", ticket_id=512, status="closed"),
            ],
            changes={"512": CLOSED},
        ),
        Turn(
            "Кому назначена заявка 523?",
            [create_call("search_tickets", text="523")],
            facts=[("mbell", "Marco", "Марко")],
        ),
    ],
}
SCENARIOS = create_scenarios("helpdesk", create_environment, CONVERSATIONS)
