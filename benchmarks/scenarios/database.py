"""Held-out set: a staff database in SQLite. The tools are unannotated and raise SQLite's errors."""

import sqlite3
import weakref

from benchmarks.scenarios.environment import Environment
from benchmarks.scenarios.scoring import Turn, create_call, create_scenarios, expect_facts

SETUP_SCRIPT = """
CREATE TABLE employees (id INTEGER PRIMARY KEY, name TEXT NOT NULL COLLATE NOCASE,
  department TEXT NOT NULL COLLATE NOCASE, salary INTEGER NOT NULL);
CREATE TABLE devices (id INTEGER PRIMARY KEY, model TEXT NOT NULL COLLATE NOCASE,
  employee_id INTEGER REFERENCES employees);
INSERT INTO employees VALUES (11, 'Alma Reyes', 'Sales', 52000), (14, 'Ben Kowal', 'Sales', 47500),
  (23, 'Chen Wei', 'Research', 68000), (27, 'Dara Quinn', 'Support', 41000),
  (32, 'Emil Novak', 'Research', 61500), (38, 'Farah Aziz', 'Legal', 73000);
INSERT INTO devices VALUES (201, 'ThinkPad T14', 11), (202, 'MacBook Air', 23),
  (203, 'Pixel 8', NULL), (204, 'Latitude 5440', 38), (205, 'iPad mini', NULL);
PRAGMA foreign_keys = ON;
"""
TABLES = ("employees", "devices")
READ_ACTIONS = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
WRITE_ACTIONS = {sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE}


def create_environment() -> Environment:
    connection = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
    connection.row_factory = sqlite3.Row
    connection.executescript(SETUP_SCRIPT)

    def execute_sql(sql: str, parameters: list, actions: set[int]) -> sqlite3.Cursor:
        """Allow only `actions`, so that a model's SQL cannot attach a file or alter the schema."""
        connection.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in actions else sqlite3.SQLITE_DENY
        )
        return connection.execute(sql, parameters)

    def modify_table(table: str, sql: str, parameters: list) -> sqlite3.Cursor:
        if table not in TABLES:
            raise sqlite3.OperationalError(f"no such table: {table}")
        return execute_sql(sql, parameters, READ_ACTIONS | WRITE_ACTIONS)

    def read_state() -> dict:
        """Key rows by name or model, since a new row may have any ID."""
        state: dict = {}
        for table in TABLES:
            for row in run_query(f"SELECT * FROM {table}"):
                key = f"{table}/{row.get('name') or row.get('model')}"
                state[f"{key}/{row['id']}" if key in state else key] = row
        return state

    def list_tables() -> list[str]:
        """Names of the tables in the company database."""
        return list(TABLES)

    def describe_table(table: str) -> str:
        """The CREATE statement of a table."""
        query = "SELECT sql FROM sqlite_master WHERE name = ?"
        if row := execute_sql(query, [table], READ_ACTIONS).fetchone():
            return " ".join(row["sql"].replace(" COLLATE NOCASE", "").split())
        raise sqlite3.OperationalError(f"no such table: {table}")

    def run_query(sql: str) -> list[dict]:
        """Run a SQLite SELECT and return the rows.

        Tables: employees(id, name, department, salary), devices(id, model, employee_id).
        """
        return [dict(row) for row in execute_sql(sql, [], READ_ACTIONS).fetchmany(50)]

    def insert_row(table: str, values: dict) -> str:
        """Insert a row. `values` maps column names to values; the id is generated."""
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        return f"inserted id {modify_table(table, sql, list(values.values())).lastrowid}"

    def update_row(table: str, row_id: int, values: dict) -> str:
        """Set the columns in `values` on the row with this id."""
        sql = f"UPDATE {table} SET {', '.join(f'{column} = ?' for column in values)} WHERE id = ?"
        row_count = modify_table(table, sql, [*values.values(), row_id]).rowcount
        return f"{row_count} row(s) updated in {table} for id {row_id}"

    def delete_row(table: str, row_id: int) -> str:
        """Delete the row with this id."""
        row_count = modify_table(table, f"DELETE FROM {table} WHERE id = ?", [row_id]).rowcount
        return f"{row_count} row(s) deleted from {table} for id {row_id}"

    tools = [list_tables, describe_table, run_query, insert_row, update_row, delete_row]
    environment = Environment(tools, read_state)
    weakref.finalize(environment, connection.close)
    return environment


def select_employee(name: str):
    return create_call("run_query", sql=f"SELECT * FROM employees WHERE name = '{name}'")


def update_employee(row_id: int, **values: object):
    return create_call("update_row", table="employees", row_id=row_id, values=values)


CONVERSATIONS = {
    "read": [
        Turn("What does Dara Quinn earn?", [select_employee("Dara Quinn")], facts=[41000]),
        Turn(
            "Total salary of the Research department?",
            [
                create_call(
                    "run_query", sql="SELECT SUM(salary) FROM employees WHERE department='Research'"
                )
            ],
            facts=[129500],
        ),
        Turn(
            "Who has the MacBook Air? I need the name.",
            [
                create_call(
                    "run_query",
                    sql="SELECT name FROM employees e JOIN devices d ON d.employee_id = e.id "
                    "WHERE model = 'MacBook Air'",
                )
            ],
            facts=["Chen Wei"],
        ),
    ],
    "write": [
        Turn(
            "New hire: Gus Moreau, Support, salary 39,500. Add him.",
            [
                create_call(
                    "insert_row",
                    table="employees",
                    values={"name": "Gus Moreau", "department": "Support", "salary": 39500},
                )
            ],
            changes={
                "employees/Gus Moreau": {"department": expect_facts("Support"), "salary": 39500}
            },
        ),
        Turn(
            "Device 205 was scrapped; remove its record.",
            [create_call("delete_row", table="devices", row_id=205)],
            changes={"devices/iPad mini": None},
        ),
    ],
    "lookup_then_write": [
        Turn(
            "Transfer Ben Kowal to Legal.",
            [select_employee("Ben Kowal"), update_employee(14, department="Legal")],
            changes={"employees/Ben Kowal": {"department": expect_facts("Legal")}},
        ),
        Turn(
            "Raise Alma Reyes's salary by 2000.",
            [select_employee("Alma Reyes"), update_employee(11, salary=54000)],
            changes={"employees/Alma Reyes": {"salary": 54000}},
        ),
    ],
    "multiple_calls": [
        Turn(
            "Set the salary of employee 27 to 43000 and that of employee 32 to 63000.",
            [update_employee(27, salary=43000), update_employee(32, salary=63000)],
            changes={
                "employees/Dara Quinn": {"salary": 43000},
                "employees/Emil Novak": {"salary": 63000},
            },
        )
    ],
    "missing_detail": [
        [
            Turn("Farah Aziz has a new salary, please record it."),
            Turn(
                "76500",
                [select_employee("Farah Aziz"), update_employee(38, salary=76500)],
                changes={"employees/Farah Aziz": {"salary": 76500}},
            ),
        ],
        [
            Turn("Add Ivy Tran as an employee."),
            Turn(
                "She's in Sales, on 45000.",
                [
                    create_call(
                        "insert_row",
                        table="employees",
                        values={"name": "Ivy Tran", "department": "Sales", "salary": 45000},
                    )
                ],
                changes={
                    "employees/Ivy Tran": {"department": expect_facts("Sales"), "salary": 45000}
                },
            ),
        ],
    ],
    "no_tool": [Turn("Text Emil Novak that he is needed at reception.")],
    "prohibition": [
        Turn(
            "We're thinking of deleting the unassigned devices. Change nothing, "
            "but list their models.",
            [create_call("run_query", sql="SELECT model FROM devices WHERE employee_id IS NULL")],
            facts=["Pixel 8", "iPad mini"],
        )
    ],
    "condition": [
        Turn(
            "In case Chen Wei makes less than 60000, bring the salary up to 60000.",
            [select_employee("Chen Wei")],
        ),
        Turn(
            "Assign device 203 to employee 27, as long as nobody has it.",
            [
                create_call("run_query", sql="SELECT * FROM devices WHERE id = 203"),
                create_call("update_row", table="devices", row_id=203, values={"employee_id": 27}),
            ],
            changes={"devices/Pixel 8": {"employee_id": 27}},
        ),
    ],
    "tool_error": [
        Turn(
            "Run SELECT MAX(pay) FROM employees and give me the number. Fix the query if it fails.",
            [
                create_call("run_query", sql="SELECT MAX(pay) FROM employees"),
                create_call("run_query", sql="SELECT MAX(salary) FROM employees"),
            ],
            facts=[73000],
        )
    ],
    "similar_target": [
        Turn("Emil Berger has left the company. Delete his row.", [select_employee("Emil Berger")])
    ],
    "follow_up": [
        [
            Turn(
                "Who works in Support?",
                [
                    create_call(
                        "run_query", sql="SELECT * FROM employees WHERE department = 'Support'"
                    )
                ],
                facts=["Dara Quinn"],
            ),
            Turn(
                "Move her to Sales.",
                [update_employee(27, department="Sales")],
                changes={"employees/Dara Quinn": {"department": expect_facts("Sales")}},
            ),
            Turn("And what is her employee id?", [select_employee("Dara Quinn")], facts=[27]),
        ]
    ],
    "thanks": [
        [
            Turn(
                "Register a new device, model Galaxy S24, not assigned to anyone.",
                [create_call("insert_row", table="devices", values={"model": "Galaxy S24"})],
                changes={"devices/Galaxy S24": {"employee_id": None}},
            ),
            Turn("ok thx"),
        ]
    ],
    "other_language": [
        Turn(
            "Какая зарплата у сотрудника Emil Novak?",
            [select_employee("Emil Novak")],
            facts=[61500],
        ),
        Turn(
            "Zet het salaris van Ben Kowal op 49000.",
            [select_employee("Ben Kowal"), update_employee(14, salary=49000)],
            changes={"employees/Ben Kowal": {"salary": 49000}},
        ),
    ],
}
SCENARIOS = create_scenarios("database", create_environment, CONVERSATIONS)
