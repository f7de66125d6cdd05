"""What the commands print. Users' text stays text: no control character reaches the terminal."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TextIO


def printable(text: str, stream: TextIO | None = None) -> str:
    escaped = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    encoding = (stream or sys.stdout).encoding or "utf-8"
    return escaped.encode(encoding, "backslashreplace").decode(encoding)


def say(text: str = "", stream: TextIO | None = None) -> None:
    print(printable(text, stream), file=stream)


def note(*sentences: str) -> None:
    for sentence in sentences:
        say(f"note: {sentence}", sys.stderr)


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], stream: TextIO | None = None
) -> None:
    """Aligned columns, the first to the left and the rest to the right."""
    cells = [[printable(str(cell), stream) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        aligned = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        print("  ".join(aligned).rstrip(), file=stream)


def show_json(report: dict[str, Any]) -> None:
    print(json.dumps(report, indent=2, allow_nan=False))


def with_spread(summary: dict[str, Any], rate: str) -> str:
    mean, spread = summary[rate], summary[f"{rate}_sd"]
    return (
        "-" if mean is None else f"{mean:.3f}" if spread is None else f"{mean:.3f} ({spread:.3f})"
    )
