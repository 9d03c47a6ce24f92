"""Which arguments count as invented, and which a model may have derived."""

from datetime import date, timedelta

import pytest
from langchain_core.messages import HumanMessage

from textreact.generation.argument_grounding import iter_invented_values
from textreact.generation.sources import Sources

TOMORROW = (date.today() + timedelta(days=1)).isoformat()


def find_invented_values(question, arguments):
    return list(iter_invented_values(arguments, Sources([HumanMessage(question)])))


@pytest.mark.parametrize(
    ("question", "parameter", "value"),
    [
        ("Book a room.", "day", "2019-10-01"),
        ("Book a room at 2 pm.", "start", "2019-10-05T14:00:00Z"),
        ("Book a room.", "room", "Room A"),
        ("Réserve une salle.", "where", "Conference Hall"),
        ("Add my brother.", "name", "John Doe"),
        ("She left 5 Canal Walk, Bath.", "address", "6 Elm Street, Bath"),
        ("She has moved.", "address", "new address"),
        ("Delete one of my files.", "path", "path_to_file"),
        ("Delete one of my files.", "filePath", "/path/to/file"),
        ("Send him a message.", "text", "<your message>"),
        ("Call my dentist.", "number", "+1234567890"),
        ("Order four mugs.", "sku", "MUG001234"),
        ("Cancel Nora's order.", "order_id", "Nora's order ID"),
        ("取消订单。", "order_id", "A-1001"),
    ],
)
def test_value_is_invented(question, parameter, value):
    assert find_invented_values(question, {"outer": [{parameter: value}]}) == [value]


@pytest.mark.parametrize(
    ("question", "arguments"),
    [
        ("Book it for tomorrow at 2 pm.", {"day": TOMORROW, "hour": 14, "time": "14:00"}),
        ("Today is 31 December 2018. Book it for tomorrow.", {"day": "2019-01-01"}),
        ("Réserve le 4 mars.", {"start": "2019-03-04 09:30"}),
        ("Book two hours.", {"minutes": 120, "duration": "120 minutes", "start": "1400"}),
        ("Wish Bo a happy birthday.", {"to": "Bo", "subject": "Greetings", "body": "Many Returns"}),
        ("Save it in a new file.", {"file": "Summary_2019.md", "path": "notes/new_file.txt"}),
        ("Translate 'chien' and save it.", {"text": "Dog", "language": "english"}),
        ("订一张去北京的票。", {"city": "Beijing"}),
        ("Réserve un vol pour Londres.", {"city": "London"}),
        ("Fly to NYC from São Paulo.", {"to": "New York City", "from": "Sao Paulo, Brazil"}),
        ("Call (555) 010-4477.", {"number": "+15550104477"}),
        ("Book Fern.", {"room": "Room Fern"}),
        ("It is finished; pay in euros.", {"status": "done", "currency": "EUR", "note": ""}),
        ("Make it red.", {"colour": "#FF0000"}),
    ],
)
def test_value_may_be_derived(question, arguments):
    assert find_invented_values(question, arguments) == []
