"""How a program gets an input that is a field: whole in a template, value by value, or as a file."""

import re
from collections.abc import Mapping
from typing import Any


def fields_in(inputs: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in inputs.items() if getattr(value, "ndim", 0)}


def value_names(name: str, count: int) -> list[str]:
    return [f"{name}_{i + 1}" for i in range(count)]


def one_by_one(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """With each field's values in its place, row by row."""
    fields, flat = fields_in(inputs), dict[str, Any]()
    for name, value in inputs.items():
        is_field = name in fields
        flat |= zip(value_names(name, value.size), value.ravel().tolist(), strict=True) if is_field else {name: value}
    return flat


def as_text(field: Any) -> str:
    """A line for each row, or for each value of a flat field."""
    rows = field.reshape(-1, field.shape[-1] if field.ndim > 1 else 1).tolist()
    return "\n".join(" ".join(map(str, row)) for row in rows)


def file_name(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name) + ".field.txt"
