"""Resolve a place name to coordinates with Open-Meteo's geocoder."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from textreact.tools.results import create_error
from textreact.tools.service import Service

_US_STATES = """AL Alabama AK Alaska AZ Arizona AR Arkansas CA California CO Colorado CT Connecticut
DE Delaware DC District of Columbia FL Florida GA Georgia HI Hawaii ID Idaho IL Illinois IN Indiana
IA Iowa KS Kansas KY Kentucky LA Louisiana ME Maine MD Maryland MA Massachusetts MI Michigan
MN Minnesota MS Mississippi MO Missouri MT Montana NE Nebraska NV Nevada NH New Hampshire
NJ New Jersey NM New Mexico NY New York NC North Carolina ND North Dakota OH Ohio OK Oklahoma
OR Oregon PA Pennsylvania RI Rhode Island SC South Carolina SD South Dakota TN Tennessee TX Texas
UT Utah VT Vermont VA Virginia WA Washington WV West Virginia WI Wisconsin WY Wyoming"""
_REGION_ABBREVIATIONS = {
    **dict(re.findall(r"([A-Z]{2}) (.+?)(?= [A-Z]{2} |$)", _US_STATES, re.MULTILINE)),
    "UK": "GB",
    "USA": "US",
    "UAE": "AE",
}


@dataclass(frozen=True)
class Place:
    name: str
    latitude: float
    longitude: float
    timezone: str


def find_place(service: Service, url: str, place: str) -> Place:
    """Return the best match that is in every region that `place` names, as in "Paris, TX, USA"."""
    name, *regions = (part.strip() for part in place.split(","))
    matches = service.get(url, {"name": name, "count": 100, "language": "en"}).get("results", [])
    for match in matches:
        if all(_is_in_region(match, region) for region in regions if region):
            zone = match.get("timezone", "UTC")
            return Place(_format_label(match), match["latitude"], match["longitude"], zone)
    raise create_error("no_place", place, list(dict.fromkeys(map(_format_label, matches[:3]))))


def _is_in_region(match: dict[str, Any], region: str) -> bool:
    spellings = {
        _normalize_name(region),
        _normalize_name(_REGION_ABBREVIATIONS.get(region.upper().replace(".", ""), region)),
    }
    fields = ("country", "country_code", "admin1", "admin2")
    return any(_normalize_name(match.get(field, "")) in spellings for field in fields)


def _normalize_name(name: str) -> str:
    decomposed = unicodedata.normalize("NFKD", name.casefold().removeprefix("the "))
    return "".join(filter(str.isalnum, decomposed))


def _format_label(match: dict[str, Any]) -> str:
    parts = (match.get(field) for field in ("name", "admin1", "country"))
    return ", ".join(dict.fromkeys(filter(None, parts)))
