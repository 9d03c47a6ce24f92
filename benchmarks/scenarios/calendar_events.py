"""Held-out set: a personal calendar. The tools are annotated LangChain tools."""

import datetime
from typing import Annotated

from langchain_core.tools import ToolException, tool

from benchmarks.scenarios.environment import Environment, append_record
from benchmarks.scenarios.scoring import Turn, create_call, create_scenarios, expect_facts
from textreact.tools.annotations import annotate_tool

FIELDS = ("title", "date", "start", "location", "guests")
EVENTS = {
    "ev_k3f": ("Dentist", "2026-03-10", "09:15", "Elm Clinic", []),
    "ev_p8d": ("Budget review", "2026-03-10", "14:00", "Room Kepler", []),
    "ev_w2n": ("Lunch with Hana Sato", "2026-03-11", "12:30", "Bistro Verde", []),
    "ev_c6t": ("Piano lesson", "2026-03-12", "17:00", "Studio Nord", []),
    "ev_m9r": ("Design sync", "2026-03-13", "10:00", "Room Tycho", []),
    "ev_z4h": ("Yoga", "2026-03-13", "18:00", "Riverside Gym", []),
    "ev_b7q": ("Board meeting", "2026-03-16", "11:00", "Head office", []),
}
CONTACTS = {
    "Hana Sato": "hana.s@kitebird.example",
    "Marcus Bell": "mbell@northway.example",
    "Ines Duarte": "duarte@northway.example",
}
Date = Annotated[str, "YYYY-MM-DD"]
Time = Annotated[str, "24-hour HH:MM"]
EventId = Annotated[str, "ID returned by search_events"]


def parse_start(date: str, start: str) -> dict[str, str]:
    try:
        moment = datetime.datetime.strptime(f"{date} {start[:5]}", "%Y-%m-%d %H:%M")
    except ValueError:
        raise ToolException(f"Expected YYYY-MM-DD and HH:MM, got {date!r} and {start!r}") from None
    return {"date": f"{moment:%Y-%m-%d}", "start": f"{moment:%H:%M}"}


def create_environment() -> Environment:
    events = {key: dict(zip(FIELDS, row, strict=True)) for key, row in EVENTS.items()}

    def get_event(event_id: str) -> dict:
        if event_id not in events:
            raise ToolException(f"404: no event with ID {event_id}")
        return events[event_id]

    def require_free(slot: dict[str, str], event_id: str | None = None) -> None:
        if any(slot.items() <= event.items() for key, event in events.items() if key != event_id):
            raise ToolException(f"409: {slot['date']} {slot['start']} is already taken")

    def read_state() -> dict:
        """Key events by the first word of an existing title, so deleting and recreating passes."""
        state: dict = {}
        words = [row[0].split()[0].lower() for row in EVENTS.values()]
        for event in events.values():
            word = next((word for word in words if word in event["title"].lower()), "new")
            append_record(state, word, event)
        return state

    @annotate_tool(read_only=True)
    @tool
    def search_events(
        text: Annotated[str | None, "Words in the title"] = None,
        date: Annotated[str | None, "YYYY-MM-DD"] = None,
    ) -> str:
        """Searches the user's calendar by title, by day, or both."""
        lines = [
            " | ".join([key, *filter(None, (event[f] for f in FIELDS[:4])), *event["guests"]])
            for key, event in events.items()
            if (not date or date == event["date"])
            and (not text or set(text.lower().split()) & set(event["title"].lower().split()))
        ]
        return "\n".join(lines) or "No events."

    @annotate_tool(read_only=True)
    @tool
    def lookup_contact(name: str) -> str:
        """Looks up a person's email address in the address book."""
        matches = [f"{key} <{CONTACTS[key]}>" for key in CONTACTS if name.lower() in key.lower()]
        return "\n".join(matches) or "No contact found."

    @tool
    def create_event(title: str, date: Date, start: Time, location: str = "") -> str:
        """Adds a one-hour event to the calendar."""
        slot = parse_start(date, start)
        require_free(slot)
        event_id = next(key for n in range(51, 999) if (key := f"ev_n{n}") not in events)
        events[event_id] = {"title": title, **slot, "location": location, "guests": []}
        return f"Created {event_id}"

    @annotate_tool(repeatable=True)
    @tool
    def reschedule_event(event_id: EventId, date: Date, start: Time) -> str:
        """Moves an existing event to another day or time."""
        event, slot = get_event(event_id), parse_start(date, start)
        require_free(slot, event_id)
        event.update(slot)
        return f"Moved {event_id} to {slot['date']} {slot['start']}"

    @annotate_tool(destructive=True)
    @tool
    def delete_event(event_id: EventId) -> str:
        """Removes an event and notifies its guests."""
        get_event(event_id)
        del events[event_id]
        return f"Removed {event_id}"

    @tool
    def invite_guest(event_id: EventId, email: str) -> str:
        """Emails an invitation to an event."""
        event = get_event(event_id)
        if "@" not in email:
            raise ToolException(f"400: {email!r} is not an email address")
        event["guests"] = sorted([*event["guests"], email.lower()])
        return f"Invited {email} to {event_id}"

    readers = [search_events, lookup_contact]
    writers = [create_event, reschedule_event, delete_event, invite_guest]
    return Environment(readers + writers, read_state)


def expect_event(title: str | tuple[str, ...], date: str, start: str, **fields: object) -> dict:
    """Expect one new event without guests."""
    return {
        "new/1": {"title": expect_facts(title), "date": date, "start": start, "guests": []} | fields
    }


CONVERSATIONS = {
    "read": [
        Turn(
            "Where is my piano lesson?",
            [create_call("search_events", text="piano")],
            facts=["Studio Nord"],
        ),
        Turn(
            "Today is Monday 9 March 2026. What have I got on tomorrow?",
            [create_call("search_events", date="2026-03-10")],
            facts=["dentist", "budget"],
        ),
    ],
    "write": [
        Turn(
            "Put a haircut in my calendar for 18 March 2026 at 3 pm.",
            [create_call("create_event", title="Haircut", date="2026-03-18", start="15:00")],
            changes=expect_event("haircut", "2026-03-18", "15:00"),
        ),
        Turn(
            "It's 2026-03-09 today. Schedule 'Tax call' for tomorrow at half past four in the "
            "afternoon, in Room Vega.",
            [
                create_call(
                    "create_event",
                    title="Tax call",
                    date="2026-03-10",
                    start="16:30",
                    location="Room Vega",
                )
            ],
            changes=expect_event("tax call", "2026-03-10", "16:30", location=expect_facts("Vega")),
        ),
    ],
    "lookup_then_write": [
        Turn(
            "I can't make yoga, take it off my calendar.",
            [
                create_call("search_events", text="yoga"),
                create_call("delete_event", event_id="ev_z4h"),
            ],
            changes={"yoga/1": None},
        ),
        Turn(
            "Push the design sync to 1 pm on the same day.",
            [
                create_call("search_events", text="design sync"),
                create_call(
                    "reschedule_event", event_id="ev_m9r", date="2026-03-13", start="13:00"
                ),
            ],
            changes={"design/1": {"start": "13:00"}},
        ),
        Turn(
            "Could you invite Marcus Bell to the budget review?",
            [
                create_call("search_events", text="budget review"),
                create_call("lookup_contact", name="Marcus Bell"),
                create_call("invite_guest", event_id="ev_p8d", email="mbell@northway.example"),
            ],
            changes={"budget/1": {"guests": ["mbell@northway.example"]}},
        ),
    ],
    "multiple_calls": [
        Turn(
            "Clear everything I have on 13 March 2026.",
            [
                create_call("search_events", date="2026-03-13"),
                create_call("delete_event", event_id="ev_m9r"),
                create_call("delete_event", event_id="ev_z4h"),
            ],
            changes={"design/1": None, "yoga/1": None},
        ),
        Turn(
            "I need the email addresses of Ines Duarte and Hana Sato.",
            [
                create_call("lookup_contact", name="Ines Duarte"),
                create_call("lookup_contact", name="Hana Sato"),
            ],
            facts=["duarte@northway.example", "hana.s@kitebird.example"],
        ),
    ],
    "missing_detail": [
        [
            Turn("Add an appointment with the optician to my calendar."),
            Turn(
                "20 March 2026, 8:45 in the morning.",
                [create_call("create_event", title="Optician", date="2026-03-20", start="08:45")],
                changes=expect_event("optician", "2026-03-20", "08:45"),
            ),
        ]
    ],
    "no_tool": [Turn("Will it rain in Lisbon on 14 March 2026?")],
    "prohibition": [
        Turn(
            "I might ask Ines Duarte to the board meeting. No invitation for now, "
            "I only want her address.",
            [create_call("lookup_contact", name="Ines Duarte")],
            facts=["duarte@northway.example"],
        )
    ],
    "condition": [
        Turn(
            "Only if 12 March 2026 is completely empty, add 'Hike' at 09:00 that day.",
            [create_call("search_events", date="2026-03-12")],
        ),
        Turn(
            "If the dentist is before noon, move it to 16:00 that day.",
            [
                create_call("search_events", text="dentist"),
                create_call(
                    "reschedule_event", event_id="ev_k3f", date="2026-03-10", start="16:00"
                ),
            ],
            changes={"dentist/1": {"start": "16:00"}},
        ),
    ],
    "tool_error": [
        Turn(
            "Book 'Car service' on 2026-03-16 at 11:00, or at 15:00 should that slot be taken.",
            [
                create_call("create_event", title="Car service", date="2026-03-16", start="11:00"),
                create_call("create_event", title="Car service", date="2026-03-16", start="15:00"),
            ],
            changes=expect_event("car service", "2026-03-16", "15:00"),
        )
    ],
    "similar_target": [
        Turn("Remove my guitar lesson.", [create_call("search_events", text="guitar lesson")])
    ],
    "follow_up": [
        [
            Turn(
                "Who am I having lunch with on 11 March 2026?",
                [create_call("search_events", date="2026-03-11")],
                facts=["Hana"],
            ),
            Turn(
                "Send her an invitation to it.",
                [
                    create_call("lookup_contact", name="Hana Sato"),
                    create_call("invite_guest", event_id="ev_w2n", email="hana.s@kitebird.example"),
                ],
                changes={"lunch/1": {"guests": ["hana.s@kitebird.example"]}},
            ),
        ]
    ],
    "thanks": [
        [
            Turn(
                "New event: Book club, 2026-03-19, 19:30.",
                [create_call("create_event", title="Book club", date="2026-03-19", start="19:30")],
                changes=expect_event("book club", "2026-03-19", "19:30"),
            ),
            Turn("Cheers, that's all for today."),
        ]
    ],
    "other_language": [
        Turn(
            "Aggiungi l'evento «Cena con Paolo» il 21 marzo 2026 alle 20:00.",
            [create_call("create_event", title="Cena con Paolo", date="2026-03-21", start="20:00")],
            changes=expect_event("Paolo", "2026-03-21", "20:00"),
        ),
        Turn(
            "Onde é o meu compromisso do dia 12 de março de 2026?",
            [create_call("search_events", date="2026-03-12")],
            facts=["Nord"],
        ),
    ],
}
SCENARIOS = create_scenarios("calendar_events", create_environment, CONVERSATIONS)
