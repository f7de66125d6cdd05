"""Work that a platform exports although it was rejected, skipped or never submitted."""

import re

import numpy as np

from ...core.checks import Flags
from ..cells.spelling import quoted
from .sheet import Sheet

# A plain column called status may be about the case, as when a post is rejected.
_MARKS = {
    "AssignmentStatus": ["rejected"],  # MTurk
    "ASSIGNMENT:status": ["rejected", "skipped", "expired"],  # Toloka
    "_tainted": ["true"],  # CrowdFlower and Appen
    "was_cancelled": ["true"],  # Label Studio
}
_OF_A_RESPONSE = ["rejected", "discarded", "draft"]


def status_paths(vote: str) -> list[str]:
    """Where a nested answer may have its status, as Argilla's do."""
    return [f"{vote[: dot.start()]}.status" for dot in re.finditer(r"\.(?![^\[]*\])|$", vote)]


def status_columns(sheet: Sheet, vote: str) -> list[str]:
    found = map(sheet.find, status_paths(vote))
    return [name for name in found if name and name != vote and not name.startswith("Answer.")]


def is_prodigy(sheet: Sheet) -> bool:
    return bool(sheet.find("_input_hash", "_task_hash"))


def rejected_rows(sheet: Sheet, vote: str) -> Flags | None:
    """The rows whose votes do not count, with a note on them, or None if there are none."""
    marks = _MARKS | dict.fromkeys(status_columns(sheet, vote), _OF_A_RESPONSE)
    marks = {column: words for column, words in marks.items() if sheet.find(column) != vote}
    if is_prodigy(sheet):  # Where the question is yes or no, reject is the no.
        marks["answer"] = ["ignore"] if sheet.find("answer") == vote else ["ignore", "reject"]
    rejected = None
    for column, words in marks.items():
        if name := sheet.find(column):
            cells = sheet.select([name])
            marked = ~np.isnan(cells.look_up(dict.fromkeys(words, 0)))
            if (rows := marked[cells.codes[0]]).any():
                status = f"{quoted(name)} is {quoted(cells.first(marked))}"
                sheet.note_rows(rows, "set aside {} of rejected or skipped work, where " + status)
                rejected = rows if rejected is None else rejected | rows
    return rejected
