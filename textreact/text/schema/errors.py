"""Format Pydantic validation errors for a model to read."""

from pydantic import ValidationError


def format_validation_error(error: ValidationError) -> str:
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
        for problem in error.errors()
    )
