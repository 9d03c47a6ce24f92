from datetime import UTC, datetime

import pytest
from langchain_core.tools import ToolException

from tests.tools.services import handle_open_meteo, serve
from textreact.tools.weather import weather_tool

FIELDS = ("name", "admin1", "country", "country_code", "timezone", "latitude", "longitude")
PLACES = [
    dict(zip(FIELDS, values, strict=True))
    for values in [
        ("Paris", "Île-de-France", "France", "FR", "Europe/Paris", 48.85, 2.35),
        ("Paris", "Texas", "United States", "US", "America/Chicago", 33.66, -95.56),
        ("Tokyo", "Tokyo", "Japan", "JP", "Asia/Tokyo", 35.69, 139.69),
    ]
]


@pytest.fixture
def server(monkeypatch):
    class FixedDatetime(datetime):
        # A Tuesday evening, when it is Wednesday 2 July in Tokyo.
        now = staticmethod(datetime(2025, 7, 1, 20, 0, tzinfo=UTC).astimezone)

    monkeypatch.setattr("textreact.tools.weather.datetime", FixedDatetime)
    with serve(handle_open_meteo(PLACES)) as server:
        monkeypatch.setenv("TEXTREACT_OPEN_METEO_URL", server.url)
        yield server


@pytest.mark.parametrize(
    ("place", "label", "latitude"),
    [
        ("paris", "Paris, Île-de-France, France", "48.85"),
        ("Paris, ile de france", "Paris, Île-de-France, France", "48.85"),
        ("Paris, Texas", "Paris, Texas, United States", "33.66"),
        ("Paris, TX, U.S.A.", "Paris, Texas, United States", "33.66"),
    ],
)
def test_the_weather_now(server, place, label, latitude):
    assert weather_tool().func(place) == f"{label} now: 7.5 °C, wind 12.0 km/h, rain"
    assert server.requests[-1][1]["latitude"] == latitude


@pytest.mark.parametrize(
    ("date", "day", "endpoint"),
    [
        ("today", "2025-07-02", "/v1/forecast"),
        ("Yesterday", "2025-07-01", "/v1/forecast"),
        ("Monday", "2025-07-07", "/v1/forecast"),
        ("2025-07-17", "2025-07-17", "/v1/forecast"),
        ("May 5, 2025", "2025-05-05", "/v1/archive"),
        ("1 Jan 1940", "1940-01-01", "/v1/archive"),
    ],
)
def test_days_are_those_of_the_place(server, date, day, endpoint):
    facts = "high 9.1 °C, low 0.0 °C, precipitation 4.2 mm, rain"
    assert weather_tool().func("Tokyo", date) == f"Tokyo, Japan on {day}: {facts}"
    path, params, _ = server.requests[-1]
    assert (path, params["start_date"], params["end_date"]) == (endpoint, day, day)
    assert params["timezone"] == "auto"


@pytest.mark.parametrize(
    ("place", "date", "advice"),
    [
        ("Atlantis", "now", "not found. Give a city"),
        ("Paris, Peru", "now", "There is: Paris, Île-de-France, France; Paris, Texas"),
        ("Tokyo", "01/02/2024", "YYYY-MM-DD. Today is 2025-07-02"),
        ("Tokyo", "2025-07-18", "from 1940-01-01 to 2025-07-17"),
        ("Tokyo", "1939-12-31", "from 1940-01-01"),
    ],
)
def test_errors_say_what_to_try(server, place, date, advice):
    with pytest.raises(ToolException, match=advice):
        weather_tool().func(place, date)


def test_a_day_of_nulls_is_not_weather():
    empty = {"results": PLACES, "daily": {"temperature_2m_max": [None], "weather_code": [None]}}
    with serve(lambda *_: empty) as server, pytest.raises(ToolException, match="no weather data"):
        weather_tool(server.url).func("Paris", "2020-01-01")
