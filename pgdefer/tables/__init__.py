"""Reading users' tables and writing results. docs/tables.md states the rules."""

from .answers import Answers, has_answers, read_answers
from .labels.tally import combined
from .staffing import Roster, read_availability, read_roster
from .table import Table, read_table
from .writing import check_table_path, write_table

__all__ = [
    "Answers",
    "Roster",
    "Table",
    "check_table_path",
    "combined",
    "has_answers",
    "read_answers",
    "read_availability",
    "read_roster",
    "read_table",
    "write_table",
]
