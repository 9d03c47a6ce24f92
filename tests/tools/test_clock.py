from datetime import UTC, datetime

import pytest
from langchain_core.tools import ToolException

from textreact.tools.clock import clock


@pytest.fixture(autouse=True)
def freeze_time(monkeypatch):
    class FixedClock(datetime):
        now = staticmethod(lambda zone: datetime(2025, 7, 1, 20, 0, tzinfo=UTC))

    monkeypatch.setattr("textreact.tools.clock.datetime", FixedClock)


@pytest.mark.parametrize(
    ("zone", "expected"),
    [
        ("Asia/Tokyo", "Wednesday 2025-07-02 05:00 Asia/Tokyo (UTC+09:00)"),
        ("new york", "Tuesday 2025-07-01 16:00 America/New_York (UTC-04:00)"),
        ("utc", "Tuesday 2025-07-01 20:00 UTC (UTC+00:00)"),
    ],
)
def test_zones_and_their_cities(zone, expected):
    assert clock.invoke({"timezone": zone}) == expected


def test_the_default_is_this_computers_zone():
    local = datetime(2025, 7, 1, 20, 0, tzinfo=UTC).astimezone()
    assert f"{local:%Y-%m-%d %H:%M}" in clock.invoke({})


@pytest.mark.parametrize("zone", ["GMT+5", "EST", "Mars"])
def test_other_names_get_advice(zone):
    with pytest.raises(ToolException, match="like Europe/Berlin"):
        clock.invoke({"timezone": zone})
