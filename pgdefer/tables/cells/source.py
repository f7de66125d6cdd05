"""Where cells come from, which decides how messages point to them and what they advise."""

import csv
import io
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from ...core.checks import Flags
from .spelling import counted, pasted, quoted


class Source(ABC):
    """Files, or the estimator's arguments. The advice here is the commands'."""

    notes: list[str]
    classifier_option = "--classifier-column"
    # Code says "none" with NaN, so its numbers are what they seem. A file's may be stand-ins.
    from_code = False

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def where(self, row: int | np.integer) -> tuple[str, int]:
        """A row's file, and its number as a spreadsheet shows it."""

    @property
    def has_semicolons(self) -> bool:
        return False

    def cell(self, row: int, column: str) -> tuple[str, str]:
        name, number = self.where(row)
        return name, f"row {number}, column {quoted(column)}"

    def as_missing(self, value: str) -> str:
        return f"give --missing={pasted('*=' * ('=' in value) + value)}"

    def as_classes(self, names: Sequence[str]) -> str:
        csv.writer(line := io.StringIO(), lineterminator="").writerow(names)
        return f"--classes={pasted(line.getvalue())}"

    def as_ratings(self, low: float, high: float) -> str:
        return (
            f"give --ratings={low:g},{high:g} to weigh each by its place on the scale, or --cut "
            "with the lowest rating that means yes"
        )

    def note(self, sentence: str) -> None:
        self.notes.append(f"{self.name}: {sentence}")

    def note_count(self, count: int | np.integer, first: int | np.integer, sentence: str) -> None:
        """Note the sentence with a number of rows in place of ``{}``, and where the first is."""
        name, number = self.where(first)
        place = f"row {number}" + (f" of {name}" if name != self.name else "")
        self.note(f"{sentence.replace('{}', counted(count, 'row'), 1)} (first: {place}).")

    def note_rows(self, rows: Flags, sentence: str) -> None:
        if rows.any():
            self.note_count(rows.sum(), rows.argmax(), sentence)

    def fail(self, problem: str) -> NoReturn:
        raise ValueError(f"{self.name}: {problem}")
