"""The `weather` tool, on Open-Meteo (data under CC BY 4.0)."""

import os
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache, partial
from typing import Any
from zoneinfo import ZoneInfo

from langchain_core.tools import BaseTool, tool

from textreact.tools.annotations import annotate_tool
from textreact.tools.places import find_place
from textreact.tools.results import create_error
from textreact.tools.service import Service

FIRST_DAY = date(1940, 1, 1)
DAYS_AHEAD = 15
_ARCHIVE_LAG = timedelta(days=7)  # More recent days may not be in the archive yet.
_NAMED_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_DATE_FORMATS = ["%Y-%m-%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y"]
_CURRENT = {"temperature_2m": "{} °C", "wind_speed_10m": "wind {} km/h"}
_DAILY = {
    "temperature_2m_max": "high {} °C",
    "temperature_2m_min": "low {} °C",
    "precipitation_sum": "precipitation {} mm",
}
_WMO_CODES = {
    "clear": (0, 1),
    "partly cloudy": (2,),
    "overcast": (3,),
    "fog": (45, 48),
    "drizzle": (51, 53, 55),
    "freezing rain": (56, 57, 66, 67),
    "rain": (61, 63, 80, 81),
    "heavy rain": (65, 82),
    "snow": (71, 73, 77, 85),
    "heavy snow": (75, 86),
    "thunderstorm": (95, 96, 99),
}


def weather_tool(base_url: str | None = None, *, timeout: float = 10) -> BaseTool:
    """Create the `weather` tool.

    Args:
        base_url: One server for /v1/search, /v1/forecast and /v1/archive. The default is
            `TEXTREACT_OPEN_METEO_URL`, or else Open-Meteo's own servers.
        timeout: The seconds that one request may take.
    """
    base_url = base_url or os.environ.get("TEXTREACT_OPEN_METEO_URL")
    service = Service("Open-Meteo", timeout=timeout)

    def build_url(host: str, endpoint: str) -> str:
        return f"{(base_url or f'https://{host}.open-meteo.com').rstrip('/')}/v1/{endpoint}"

    locate = lru_cache(maxsize=256)(
        partial(find_place, service, build_url("geocoding-api", "search"))
    )

    @annotate_tool(read_only=True)
    @tool
    def weather(place: str, date: str = "now") -> str:
        """Get the weather in a city, now or on a date (YYYY-MM-DD)."""
        location = locate(place)
        params: dict[str, str | float] = {
            "latitude": location.latitude,
            "longitude": location.longitude,
            "timezone": "auto",
        }
        if date.strip().lower() in ("", "now", "current"):
            fields = {"current": ",".join([*_CURRENT, "weather_code"])}
            now = service.get(build_url("api", "forecast"), params | fields).get("current", {})
            return _format_report(f"{location.name} now", now, _CURRENT)
        today = datetime.now(ZoneInfo(location.timezone)).date()
        day = _parse_date(date, today)
        fields = {"daily": ",".join([*_DAILY, "weather_code"])}
        fields |= {"start_date": str(day), "end_date": str(day)}
        is_archived = day < today - _ARCHIVE_LAG
        source = (
            build_url("archive-api", "archive") if is_archived else build_url("api", "forecast")
        )
        daily = service.get(source, params | fields).get("daily", {})
        values = {name: column[0] for name, column in daily.items() if column}
        return _format_report(f"{location.name} on {day}", values, _DAILY)

    return weather


def _parse_date(text: str, today: date) -> date:
    normalized = " ".join(text.lower().replace(",", " ").split())
    if normalized in _NAMED_DAYS:
        return today + timedelta(_NAMED_DAYS[normalized])
    if normalized in _WEEKDAYS:
        return today + timedelta((_WEEKDAYS.index(normalized) - today.weekday()) % 7)
    last = today + timedelta(DAYS_AHEAD)
    for pattern in _DATE_FORMATS:
        with suppress(ValueError):
            if FIRST_DAY <= (day := datetime.strptime(normalized, pattern).date()) <= last:
                return day
            raise create_error("date_out_of_range", FIRST_DAY, last)
    raise create_error("invalid_date", today)


def _format_report(heading: str, values: dict[str, Any], formats: dict[str, str]) -> str:
    facts = [
        pattern.format(values[key])
        for key, pattern in formats.items()
        if values.get(key) is not None
    ]
    if not facts:
        raise create_error("no_weather", heading)
    conditions = [
        description
        for description, codes in _WMO_CODES.items()
        if values.get("weather_code") in codes
    ]
    return f"{heading}: {', '.join(facts + conditions)}"
