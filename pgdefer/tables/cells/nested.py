"""Lists and objects in cells. Whatever the format, such a cell is held as its JSON text."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

Keys = tuple[str, ...]

# One item of a list, by its place or by a field, or * for every item.
SELECTOR = re.compile(r"\[(\d+|\*|[^\]=]+=[^\]]*)\](?=\.|$)")
OPENING = r"^([\[{]|```)"

_FENCE = re.compile(r"```(?:json)?\s*(.*?)\s*```", re.DOTALL)
_ITEM = r"""'[^']*'|"[^"]*"|[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|True|False|None|nan"""
_NUMPY = re.compile(rf"\[\s*(?:(?>{_ITEM})\s+)+(?>{_ITEM})\s*\]")


def opened(cell: Any) -> Any:
    """The list or object that a text spells, as JSON, Python or NumPy print it; else the cell."""
    if not (isinstance(cell, str) and cell.startswith(("[", "{", "```"))):
        return cell
    text = found[1] if (found := _FENCE.fullmatch(cell)) else cell
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        pass
    if _NUMPY.fullmatch(text):
        text = f"[{', '.join(re.findall(_ITEM, text))}]"
    try:
        with warnings.catch_warnings(action="ignore"):  # Of odd escapes in what is only text.
            value = ast.literal_eval(re.sub(r"(?<=[\[ ])nan(?=[,\]}])", "None", text))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return cell
    return value if isinstance(value, list | dict) else cell


def as_cell(value: Any) -> Any:
    """A list or an object as its text. A list of one plain value is that value."""
    if isinstance(value, list) and len(value) == 1 and not isinstance(value[0], list | dict):
        return value[0]
    return json.dumps(value, default=str) if isinstance(value, list | dict) else value


def fields(value: Any, steps: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Every plain value inside, with the keys that lead to it. A list adds no step."""
    value = opened(value)
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from fields(inner, (*steps, str(key)))
    elif isinstance(value, list) and value:
        for item in value:
            yield from fields(item, steps)
    else:
        yield steps, None if value == [] else value


def answers_in(value: Any) -> list[str] | None:
    """The answers that a cell lists, or None if it has several fields and so needs a path."""
    if isinstance(value, dict):
        return answers_in(next(iter(value.values()), [])) if len(value) < 2 else None
    if not isinstance(value, list):
        return [] if value is None else [str(value).strip()]
    found = []
    for item in value:
        if (inner := answers_in(item)) is None:
            return None
        found += [" > ".join(inner)] if isinstance(item, list) else inner  # A taxonomy's branch.
    return found


def bare(path: str) -> str:
    return SELECTOR.sub("", path)
