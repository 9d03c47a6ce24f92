"""The `clock` tool."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

from langchain_core.tools import tool

from textreact.tools.annotations import annotate_tool
from textreact.tools.results import create_error


@annotate_tool(read_only=True)
@tool
def clock(timezone: str = "local") -> str:
    """Get the date and time now. A timezone looks like Asia/Tokyo."""
    now = datetime.now(UTC).astimezone(_find_timezone(timezone))
    return f"{now:%A %Y-%m-%d %H:%M} {now.tzinfo} (UTC{now.isoformat()[-6:]})"


def _find_timezone(name: str) -> ZoneInfo | None:
    normalized = name.strip().lower().replace(" ", "_")
    if normalized in ("", "local"):
        return None
    # Misleading keys are excluded: Etc/GMT+5 means UTC-5, and EST has no daylight saving time.
    keys = [key for key in available_timezones() if "/" in key and not key.startswith("Etc/")]
    for key in sorted([*keys, "UTC", "GMT"]):
        if f"/{key.lower()}".endswith(f"/{normalized}"):
            return ZoneInfo(key)
    raise create_error("no_timezone", name)
