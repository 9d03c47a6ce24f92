"""Held-out set: an issue tracker whose tools have an MCP server's schemas, hints and results."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jsonschema
from langchain_core.tools import StructuredTool, ToolException

from benchmarks.scenarios.environment import Environment, append_record
from benchmarks.scenarios.scoring import Turn, create_call, create_scenarios, expect_facts

TOOL_DEFINITIONS = json.loads(Path(__file__).with_name("tracker_tools.json").read_bytes())
FIELDS = ("title", "state", "priority", "reporter", "assignee")
ISSUES = {
    "WEB-204": ("Login button unresponsive on Safari", "open", "high", "ymori", "kadeyemi"),
    "WEB-211": ("Typo in footer", "open", "low", "sbrandt", None),
    "WEB-218": ("CSV export drops last row", "open", "medium", "lpetit7", "sbrandt"),
    "WEB-225": ("Dark mode flickers", "closed", "low", "kadeyemi", "ymori"),
    "WEB-230": ("Checkout times out", "open", "high", "sbrandt", "lpetit7"),
    "WEB-237": ("Avatar upload fails", "open", "medium", "ymori", "sbrandt"),
}
MEMBERS = {
    "kadeyemi": "Kemi Adeyemi",
    "lpetit7": "Louis Petit",
    "sbrandt": "Sonja Brandt",
    "ymori": "Yuki Mori",
}
UNAVAILABLE_ONCE_KEY = "WEB-230"
"""The first comment on this issue fails with a transient error."""


class Tracker:
    """The server's state, with one method for each entry of `TOOL_DEFINITIONS`."""

    def __init__(self) -> None:
        self.issues = {key: dict(zip(FIELDS, row, strict=True)) for key, row in ISSUES.items()}
        self.comments: dict[str, str] = {}
        self.has_failed = False

    def search_issues(self, query: str = "", state: str = "all", assignee: str = "") -> dict:
        matches = [
            {"key": key, "title": issue["title"], "state": issue["state"]}
            for key, issue in self.issues.items()
            if state in ("all", issue["state"])
            and assignee in ("", issue["assignee"])
            and any(
                word in f"{key} {issue['title']}".lower() for word in query.lower().split() or [""]
            )
        ]
        return {"total": len(matches), "issues": matches}

    def get_issue(self, issue_key: str) -> dict:
        if issue_key not in self.issues:
            raise ToolException(f"NOT_FOUND: issue {issue_key} does not exist")
        comments = [text for key, text in self.comments.items() if key.startswith(f"{issue_key}/")]
        return {"key": issue_key, **self.issues[issue_key], "comments": comments}

    def list_members(self) -> list[dict]:
        return [{"username": username, "name": name} for username, name in MEMBERS.items()]

    def create_issue(self, title: str, body: str = "", priority: str = "medium") -> dict:
        key = f"WEB-{241 + len(self.issues) - len(ISSUES)}"
        values = title, "open", priority, "me", None
        self.issues[key] = dict(zip(FIELDS, values, strict=True), body=body)
        return {"created": key}

    def update_issue(self, issue_key: str, **fields: str) -> dict:
        self.get_issue(issue_key)
        if "assignee" in fields and fields["assignee"] not in MEMBERS:
            raise ToolException(f"INVALID_ARGUMENT: unknown username {fields['assignee']!r}")
        self.issues[issue_key].update(fields)
        return {"updated": issue_key, **fields}

    def add_comment(self, issue_key: str, body: str) -> dict:
        self.get_issue(issue_key)
        if issue_key == UNAVAILABLE_ONCE_KEY and not self.has_failed:
            self.has_failed = True
            raise ToolException("UNAVAILABLE: the comment was not saved. Retry the request.")
        append_record(self.comments, f"{issue_key}/comment", body)
        return {"comment_id": 900 + len(self.comments)}


def create_tool(definition: dict[str, Any], handler: Callable[..., Any]) -> StructuredTool:
    def call_handler(**arguments: Any) -> str:
        try:
            jsonschema.validate(arguments, definition["inputSchema"])
        except jsonschema.ValidationError as error:
            raise ToolException(f"Input validation error: {error.message}") from None
        return json.dumps(handler(**arguments), ensure_ascii=False)

    return StructuredTool(
        name=definition["name"],
        description=definition["description"],
        args_schema=definition["inputSchema"],
        metadata=definition["annotations"],
        func=call_handler,
    )


def create_environment() -> Environment:
    tracker = Tracker()
    tools = [create_tool(entry, getattr(tracker, entry["name"])) for entry in TOOL_DEFINITIONS]
    return Environment(tools, lambda: tracker.issues | tracker.comments)


CONVERSATIONS = {
    "read": [
        Turn(
            "Who is WEB-204 assigned to?",
            [create_call("get_issue", issue_key="WEB-204")],
            facts=[("kadeyemi", "Kemi")],
        ),
        Turn(
            "Is there a ticket about avatar uploads? Give me its key.",
            [create_call("search_issues", query="avatar")],
            facts=["WEB-237"],
        ),
    ],
    "write": [
        Turn(
            'File a high-priority issue titled "Sitemap returns 500".',
            [create_call("create_issue", title="Sitemap returns 500", priority="high")],
            changes={
                "WEB-241": {
                    "title": expect_facts("Sitemap returns 500"),
                    "priority": "high",
                    "state": "open",
                    "assignee": None,
                }
            },
        ),
        Turn(
            "Reopen WEB-225",
            [create_call("update_issue", issue_key="WEB-225", state="open")],
            changes={"WEB-225": {"state": "open"}},
        ),
    ],
    "lookup_then_write": [
        Turn(
            "The footer typo is fixed, so close that ticket.",
            [
                create_call("search_issues", query="footer"),
                create_call("update_issue", issue_key="WEB-211", state="closed"),
            ],
            changes={"WEB-211": {"state": "closed"}},
        ),
        Turn(
            "Hand WEB-237 over to Louis Petit.",
            [
                create_call("list_members"),
                create_call("update_issue", issue_key="WEB-237", assignee="lpetit7"),
            ],
            changes={"WEB-237": {"assignee": "lpetit7"}},
        ),
    ],
    "multiple_calls": [
        Turn(
            'Comment "Released in 4.2" on WEB-218 and then close it.',
            [
                create_call("add_comment", issue_key="WEB-218", body="Released in 4.2"),
                create_call("update_issue", issue_key="WEB-218", state="closed"),
            ],
            changes={
                "WEB-218/comment/1": expect_facts("Released in 4.2"),
                "WEB-218": {"state": "closed"},
            },
        ),
        Turn(
            "Drop every issue assigned to sbrandt to low priority.",
            [
                create_call("search_issues", assignee="sbrandt"),
                create_call("update_issue", issue_key="WEB-218", priority="low"),
                create_call("update_issue", issue_key="WEB-237", priority="low"),
            ],
            changes={"WEB-218": {"priority": "low"}, "WEB-237": {"priority": "low"}},
        ),
    ],
    "missing_detail": [
        [
            Turn("Can you post a comment on WEB-204 for me?"),
            Turn(
                "Say that it also happens on Firefox.",
                [
                    create_call(
                        "add_comment", issue_key="WEB-204", body="It also happens on Firefox."
                    )
                ],
                changes={"WEB-204/comment/1": expect_facts("Firefox")},
            ),
        ]
    ],
    "no_tool": [Turn("Deploy the main branch to staging.")],
    "prohibition": [
        Turn(
            "Word a comment for WEB-218 that asks for a sample file. "
            "I'll post it myself, so do not post it.",
            facts=[("sample", "example")],
        )
    ],
    "condition": [
        Turn(
            "Close WEB-204 unless it is high priority.",
            [create_call("get_issue", issue_key="WEB-204")],
        ),
        Turn(
            "If nobody is assigned to WEB-211, assign it to ymori.",
            [
                create_call("get_issue", issue_key="WEB-211"),
                create_call("update_issue", issue_key="WEB-211", assignee="ymori"),
            ],
            changes={"WEB-211": {"assignee": "ymori"}},
        ),
    ],
    "tool_error": [
        Turn(
            "Leave a note on WEB-230: waiting for the payment provider.",
            [
                create_call(
                    "add_comment", issue_key="WEB-230", body="Waiting for the payment provider."
                ),
                # Agent does not repeat an identical call of a tool that is not idempotent.
                create_call(
                    "add_comment", issue_key="WEB-230", body="Waiting on payment provider."
                ),
            ],
            changes={"WEB-230/comment/1": expect_facts("payment provider")},
        )
    ],
    "similar_target": [
        Turn(
            "Close the issue about the PDF export having blank pages.",
            [create_call("search_issues", query="PDF export")],
        )
    ],
    "follow_up": [
        [
            Turn(
                "Who reported WEB-218?",
                [create_call("get_issue", issue_key="WEB-218")],
                facts=[("lpetit7", "Louis")],
            ),
            Turn(
                "Assign it to him.",
                [create_call("update_issue", issue_key="WEB-218", assignee="lpetit7")],
                changes={"WEB-218": {"assignee": "lpetit7"}},
            ),
        ],
        [
            Turn(
                "Which issue is closed? Just the key.",
                [create_call("search_issues", state="closed")],
                facts=["WEB-225"],
            ),
            Turn(
                "Add a comment to that one saying it was verified on Android.",
                [create_call("add_comment", issue_key="WEB-225", body="Verified on Android.")],
                changes={"WEB-225/comment/1": expect_facts("Android")},
            ),
        ],
    ],
    "thanks": [
        [
            Turn(
                "Bump WEB-237 to high priority.",
                [create_call("update_issue", issue_key="WEB-237", priority="high")],
                changes={"WEB-237": {"priority": "high"}},
            ),
            Turn("Nice work, much appreciated."),
        ]
    ],
    "other_language": [
        Turn(
            "WEB-211 をクローズしてください。",
            [create_call("update_issue", issue_key="WEB-211", state="closed")],
            changes={"WEB-211": {"state": "closed"}},
        ),
        Turn(
            "Setz bitte die Priorität von WEB-230 auf niedrig.",
            [create_call("update_issue", issue_key="WEB-230", priority="low")],
            changes={"WEB-230": {"priority": "low"}},
        ),
    ],
}
SCENARIOS = create_scenarios("tracker", create_environment, CONVERSATIONS)
