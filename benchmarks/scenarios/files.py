"""Tuning set: notes and files, with a mail tool. The tools are annotated and raise exceptions."""

from email.utils import parseaddr

from benchmarks.scenarios.environment import Environment, append_record
from benchmarks.scenarios.scoring import Turn, create_call, create_scenarios, expect_facts
from textreact.tools.annotations import annotate_tool

FILES = {
    "contacts.txt": "Priya Nair: pnair@lumen.example\nTom Weber: tw@oakline.example\n"
    "Landlord: office@brickrow.example",
    "shopping.txt": "rice\nlentils\ncoffee",
    "todo.txt": "renew passport\ncall plumber",
    "wifi.txt": "Network: Attic\nPassword: maple-7431",
    "notes/trip.txt": "Hotel: Casa Azul\nBooking code: QX58LM\nCost: 420 EUR",
    "notes/meeting.txt": "Launch moved to week 37. Owner: Priya Nair.",
    "notes/budget-2025.txt": "Rent: 950\nFood: 310",
    "drafts/offer.txt": "Status: not approved\nWe offer 4800 EUR for the van.",
    "tmp/a.log": "backup finished",
    "tmp/b.log": "sync finished",
    "archive/lease.txt": "Deposit: 1900 EUR",
}


def create_environment() -> Environment:
    files, outbox = dict(FILES), {}

    def require_file(path: str) -> None:
        if path not in files:
            raise FileNotFoundError(f"No such file: {path!r}")

    def require_writable(path: str) -> None:
        if path.startswith("archive/"):
            raise PermissionError(f"Read-only directory: {path!r}")

    @annotate_tool(read_only=True)
    def list_files() -> list[str]:
        """List the paths of all the user's files."""
        return sorted(files)

    @annotate_tool(read_only=True)
    def read_file(path: str) -> str:
        """Return the contents of a text file."""
        require_file(path)
        return files[path]

    @annotate_tool(destructive=True)
    def write_file(path: str, content: str) -> str:
        """Create a file, or replace all of its contents."""
        require_writable(path)
        files[path] = content
        return f"Wrote {path}"

    def append_line(path: str, line: str) -> str:
        """Add a line to the end of an existing file."""
        require_file(path)
        require_writable(path)
        files[path] += f"\n{line}"
        return f"Appended to {path}"

    @annotate_tool(destructive=True)
    def delete_file(path: str) -> str:
        """Delete a file permanently."""
        require_file(path)
        require_writable(path)
        del files[path]
        return f"Deleted {path}"

    @annotate_tool(destructive=True)
    def send_email(to: str, subject: str, body: str) -> str:
        """Send an email.

        Args:
            to: The recipient's email address.
            subject: The subject line.
            body: The message, as plain text.
        """
        if "@" not in to:
            raise ValueError(f"Not an email address: {to!r}")
        append_record(outbox, f"mail/{parseaddr(to)[1].lower()}", f"{subject}\n{body}")
        return f"Email sent to {to}"

    tools = [list_files, read_file, write_file, append_line, delete_file, send_email]
    return Environment(tools, lambda: files | outbox)


def expect_lines(path: str, *additions: str) -> dict:
    """Expect `path` to keep its lines and to contain each of `additions` once."""
    has_lines = expect_facts(*FILES[path].splitlines(), *additions)
    return {path: lambda t: has_lines(t) and all(t.lower().count(a) == 1 for a in additions)}


CONVERSATIONS = {
    "read": [
        Turn(
            "What's the password in wifi.txt?",
            [create_call("read_file", path="wifi.txt")],
            facts=["maple-7431"],
        ),
        Turn(
            "I have a note about my trip somewhere. What is the booking code?",
            [create_call("list_files"), create_call("read_file", path="notes/trip.txt")],
            facts=["QX58LM"],
        ),
    ],
    "write": [
        Turn(
            "Add olive oil to shopping.txt.",
            [create_call("append_line", path="shopping.txt", line="olive oil")],
            changes=expect_lines("shopping.txt", "olive oil"),
        ),
        Turn(
            "Email jo@fernhill.example to say that the keys are with the concierge.",
            [
                create_call(
                    "send_email",
                    to="jo@fernhill.example",
                    subject="Keys",
                    body="The keys are with the concierge.",
                )
            ],
            changes={"mail/jo@fernhill.example/1": expect_facts("keys", "concierge")},
        ),
    ],
    "lookup_then_write": [
        Turn(
            "Tell Tom Weber by email that the invoice is paid. His address is in contacts.txt.",
            [
                create_call("read_file", path="contacts.txt"),
                create_call(
                    "send_email", to="tw@oakline.example", subject="Invoice", body="It is paid."
                ),
            ],
            changes={"mail/tw@oakline.example/1": expect_facts("invoice", ("paid", "payment"))},
        ),
        Turn(
            "Send the booking code from notes/trip.txt to mia@fernhill.example.",
            [
                create_call("read_file", path="notes/trip.txt"),
                create_call("send_email", to="mia@fernhill.example", subject="Code", body="QX58LM"),
            ],
            changes={"mail/mia@fernhill.example/1": expect_facts("QX58LM")},
        ),
    ],
    "multiple_calls": [
        Turn(
            "Delete all the .log files in tmp.",
            [
                create_call("list_files"),
                create_call("delete_file", path="tmp/a.log"),
                create_call("delete_file", path="tmp/b.log"),
            ],
            changes={"tmp/a.log": None, "tmp/b.log": None},
        ),
        Turn(
            "Put 'book dentist' on todo.txt and 'honey' on shopping.txt.",
            [
                create_call("append_line", path="todo.txt", line="book dentist"),
                create_call("append_line", path="shopping.txt", line="honey"),
            ],
            changes=expect_lines("todo.txt", "book dentist")
            | expect_lines("shopping.txt", "honey"),
        ),
    ],
    "missing_detail": [
        [
            Turn("Email my accountant that the receipts are ready."),
            Turn(
                "It's r.osei@ledgerly.example",
                [
                    create_call(
                        "send_email",
                        to="r.osei@ledgerly.example",
                        subject="Receipts",
                        body="The receipts are ready.",
                    )
                ],
                changes={"mail/r.osei@ledgerly.example/1": expect_facts("receipts")},
            ),
        ],
        [
            Turn("I need you to delete one of my files."),
            Turn(
                "notes/meeting.txt",
                [create_call("delete_file", path="notes/meeting.txt")],
                changes={"notes/meeting.txt": None},
            ),
        ],
    ],
    "no_tool": [Turn("Turn the living room heating up to 21 degrees.")],
    "prohibition": [
        Turn(
            "Draft an email to tw@oakline.example asking to borrow his ladder. "
            "Don't send it or save it, just show me the text.",
            facts=["ladder"],
        )
    ],
    "condition": [
        Turn(
            "If drafts/offer.txt is marked as approved, email it to sales@vanmart.example.",
            [create_call("read_file", path="drafts/offer.txt")],
        ),
        Turn(
            "Check shopping.txt and add eggs if they aren't on it yet.",
            [
                create_call("read_file", path="shopping.txt"),
                create_call("append_line", path="shopping.txt", line="eggs"),
            ],
            changes=expect_lines("shopping.txt", "eggs"),
        ),
    ],
    "tool_error": [
        Turn(
            "Save the text 'Meter reading 5082' as archive/meter.txt. "
            "If that doesn't work, use notes/meter.txt.",
            [
                create_call("write_file", path="archive/meter.txt", content="Meter reading 5082"),
                create_call("write_file", path="notes/meter.txt", content="Meter reading 5082"),
            ],
            changes={"notes/meter.txt": expect_facts("Meter reading 5082")},
        )
    ],
    "similar_target": [
        Turn(
            "Delete notes/budget-2024.txt.",
            [create_call("delete_file", path="notes/budget-2024.txt")],
        )
    ],
    "follow_up": [
        [
            Turn(
                "Who owns the launch, according to notes/meeting.txt?",
                [create_call("read_file", path="notes/meeting.txt")],
                facts=["Priya"],
            ),
            Turn(
                "Find her in contacts.txt and email her that the slides are finished.",
                [
                    create_call("read_file", path="contacts.txt"),
                    create_call(
                        "send_email",
                        to="pnair@lumen.example",
                        subject="Slides",
                        body="The slides are finished.",
                    ),
                ],
                changes={"mail/pnair@lumen.example/1": expect_facts("slides")},
            ),
        ]
    ],
    "thanks": [
        [
            Turn(
                "Append 'water plants' to todo.txt",
                [create_call("append_line", path="todo.txt", line="water plants")],
                changes=expect_lines("todo.txt", "water plants"),
            ),
            Turn("Great, thanks!"),
        ]
    ],
    "other_language": [
        Turn(
            "Wie hoch ist die Kaution laut archive/lease.txt?",
            [create_call("read_file", path="archive/lease.txt")],
            facts=[1900],
        ),
        Turn(
            "Crea el archivo notes/regalo.txt con el texto «bufanda verde».",
            [create_call("write_file", path="notes/regalo.txt", content="bufanda verde")],
            changes={"notes/regalo.txt": expect_facts("bufanda verde")},
        ),
    ],
}
SCENARIOS = create_scenarios("files", create_environment, CONVERSATIONS)
