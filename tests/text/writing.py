"""Sample tools, and helpers that run a decoding grammar without a model."""

from enum import StrEnum
from functools import cache

from llguidance import LLMatcher, LLTokenizer
from pydantic import BaseModel, Field

from textreact.text.decoding import decoding_grammar
from textreact.text.types import ToolSpec

DIALECTS = ["call", "action-input", "bracket", "json"]
TEXT = {"type": "string"}
INTEGER = {"type": "integer"}


class Colour(StrEnum):
    RED = "red"
    GREEN = "grün"


class Branch(BaseModel):
    length: float = Field(description="In metres")
    twigs: list["Branch"] = []


class Tree(BaseModel):
    trunk: Branch
    colour: Colour = Colour.RED
    spot: tuple[int, int] | None = None


def create_tool(name, properties, required=(), **more):
    schema = {"type": "object", "properties": properties, "required": list(required), **more}
    return ToolSpec(name, "", schema)


FLAT = [
    create_tool("search", {"query": TEXT}, ["query"]),
    create_tool("now", {}),
    create_tool("math.add", {"a": INTEGER, "b": {"type": "number"}}, "ab"),
    create_tool(
        "book",
        {
            "city": TEXT,
            "guests": {"type": "array", "items": TEXT},
            "from-date": TEXT,
            "cot": {"type": "boolean"},
        },
        ["city"],
    ),
]
NESTED = [
    ToolSpec("plant", "Plant a tree.", Tree.model_json_schema()),
    create_tool("store", {"key": TEXT, "value": {}}, ["key", "value"]),
]
SPECS = {spec.name: spec for spec in FLAT + NESTED}


def create_matcher(grammar):
    result = LLMatcher(LLTokenizer("byte"), grammar, log_level=0)
    assert not result.is_error(), result.get_error()
    return result


@cache
def compile_grammar(dialect, allow="any"):
    return create_matcher(decoding_grammar(SPECS, dialect, allow=allow))


def accepts_text(start, text):
    state = start.deep_copy()
    return state.consume_tokens(list(text.encode())) and state.is_accepting()


def sample_from_grammar(start, pieces, random):
    """Generate a complete reply by choosing random admitted tokens from `pieces`."""
    state, written = start.deep_copy(), b""
    while not (state.is_stopped() or (state.is_accepting() and random.random() < 0.15)):
        tried = (piece.encode() for piece in random.sample(pieces, len(pieces)))
        piece = state.compute_ff_bytes() or next(
            (p for p in tried if state.validate_tokens(list(p)) == len(p)), None
        )
        if piece is None:
            allowed = [byte for byte, bias in enumerate(state.compute_logit_bias()[:256]) if bias]
            piece = bytes([random.choice(allowed)])
        assert state.consume_tokens(list(piece)), state.get_error()
        written += piece
    assert state.is_accepting(), written
    return written.decode()
