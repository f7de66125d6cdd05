"""The options shared by the commands that read a table."""

import csv
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..tables import Answers, Table


def names(text: str) -> list[str]:
    """Names between commas. One that holds a comma goes in double quotes."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), [])]


def numbers(text: str) -> list[float]:
    return list(map(float, names(text)))


_GLOB = {"metavar": "GLOB", "action": "append"}
_COLUMN = {"metavar": "COL"}
_NAMES = {"metavar": "A,B,C", "type": names}

# By the name that read_table gives each: the flag, its help, and argparse's other settings.
_Options = dict[str, tuple[str, str, dict[str, Any]]]
_FOR_ANY_CASES: _Options = {
    "experts": ("--experts", "the columns of votes, as 'Expert *'; may be repeated", _GLOB),
    "id_column": (
        "--id",
        "the column that names each case (default: id or task); repeat it for an id of several",
        _COLUMN | {"action": "append"},
    ),
    "worker": ("--worker", "with a row per vote, who gave it (default: worker)", _COLUMN),
    "vote": (
        "--vote",
        "with a row per vote, the answer (default: vote or label), or a column per class, as 'p_*'",
        _GLOB,
    ),
    "truth": (
        "--truth",
        "a second table with a row per case, joined on the id",
        {"metavar": "FILE"},
    ),
    "missing": (
        "--missing",
        "a value that means none, or COL=VALUE for some columns; may be repeated",
        {"metavar": "VALUE", "action": "append"},
    ),
    "columns": ("--columns", "the names of the columns, if FILE has no header", _NAMES),
    "truth_columns": ("--truth-columns", "the same for --truth", _NAMES),
    "sheet": ("--sheet", "the sheet to read, when FILE is a workbook", {"metavar": "NAME"}),
    "decimal": ("--decimal", "the decimal mark, to settle 1,234", {"choices": ["point", "comma"]}),
    "encoding": ("--encoding", "if not UTF-8, UTF-16 or Windows-1252", {"metavar": "NAME"}),
    "quotes": (
        "--quotes",
        "whether quotation marks enclose cells, or are part of the text",
        {"choices": ["csv", "text"]},
    ),
    "classifier_column": (
        "--classifier-column",
        "your own classifier's probabilities, a column per class; may be repeated",
        _GLOB,
    ),
}
_FOR_LABELLED_CASES: _Options = {
    "label": ("--label", "the column of true labels, if any (default: label)", _COLUMN),
    "positive": ("--positive", "of two classes, the one that is flagged", {"metavar": "CLASS"}),
    "classes": ("--classes", "every class, where the table leaves doubt", _NAMES),
    "option": (
        "--option",
        "where several answers can be ticked, the one to read as yes or no",
        {"metavar": "ANSWER"},
    ),
    "ratings": (
        "--ratings",
        "votes are ratings from a sure no to a sure yes, as 1,5",
        {"metavar": "NO,YES", "type": numbers},
    ),
    "cut": (
        "--cut",
        "votes are ratings, and yes from this one up",
        {"metavar": "RATING", "type": float},
    ),
    "group": (
        "--group",
        "a protected attribute; several are crossed",
        _COLUMN | {"action": "append"},
    ),
    "text": ("--text", "a column of text for the classifier", _COLUMN),
    "features": ("--features", "columns for the classifier; may be repeated", _GLOB),
    "categorical": ("--categorical", "the features whose numbers are only codes", _GLOB),
    "weight": ("--weight", "how much each case counts", _COLUMN),
    "gold_chance": (
        "--gold-chance",
        "each case's chance of having been checked, blank for found gold such as appeals; or "
        "'random' or 'found' for all the gold",
        _COLUMN,
    ),
    "keep_together": ("--keep-together", "cases that share this value share a fold", _COLUMN),
}
_FOR_LOGS: _Options = {
    name: _FOR_LABELLED_CASES[name]
    for name in ("label", "gold_chance", "group", "weight", "keep_together")
} | {"time": ("--time", "when each case came, as a number or a date", _COLUMN)}
# These say how any file of votes is written. The others are about FILE alone.
_FOR_ANSWERS = ("worker", "vote", "missing", "encoding")


def add_table_options(
    parser: ArgumentParser,
    *,
    new_cases: bool = False,
    logs: bool = False,
    optional_file: bool = False,
) -> None:
    """Add FILE and its options. For ``new_cases``, leave out those that a saved model settles."""
    table = parser.add_argument_group("the table")
    table.add_argument(
        "file",
        metavar="FILE",
        nargs="?" if optional_file else None,
        help="CSV, TSV, JSON, xlsx or Parquet, with a row per case or a row per vote",
    )
    table.add_argument(
        "more_files",
        metavar="FILE",
        nargs="*",
        default=[],
        help="more batches, or a file per rater",
    )
    options = _FOR_ANY_CASES if new_cases else _FOR_ANY_CASES | _FOR_LABELLED_CASES
    options = options | _FOR_LOGS if logs else options
    for name, (flag, description, settings) in options.items():
        table.add_argument(flag, dest=name, help=description, **settings)
    parser.set_defaults(table_options=tuple(options), need_labels=not new_cases)


def table_from(arguments: Namespace, **defaults: Any) -> "Table":
    """Read the table that the arguments describe. ``defaults`` are a model's, for `read_table`."""
    from ..tables import read_table  # Here, so that --help does not wait for pandas.

    options = _with_given(arguments, arguments.table_options, defaults)
    paths = [arguments.file, *arguments.more_files]
    return read_table(paths, **{"need_labels": arguments.need_labels} | options)


def answers_from(
    arguments: Namespace,
    paths: Sequence[str],
    ids: Any,
    classes: Sequence[str],
    known_experts: Sequence[str],
    **reading: Any,
) -> "Answers":
    """`read_answers`, with the options on the command line that bear on it."""
    from ..tables import read_answers

    if parts := list(dict.fromkeys(arguments.id_column or ())):
        reading["usual"] = {**reading.get("usual", {}), "id": " + ".join(parts)}
        reading["id_parts"] = parts if parts[1:] else ()
    options = _with_given(arguments, _FOR_ANSWERS, reading)
    return read_answers(paths, ids, classes, known_experts, **options)


def _with_given(
    arguments: Namespace, wanted: Sequence[str], defaults: dict[str, Any]
) -> dict[str, Any]:
    given = {name: value for name in wanted if (value := getattr(arguments, name)) is not None}
    if "missing" in given:  # What meant no answer before still does.
        given["missing"] = [*(defaults.get("missing") or ()), *given["missing"]]
    return defaults | given
