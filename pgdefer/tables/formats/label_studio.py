"""Label Studio's JSON export, as a table with a row per annotation."""

from typing import Any

Record = dict[str, Any]

_ID, _WORKER, _GOLD, _NO_QUESTION = "id", "annotator", "ground_truth", "(no answer)"


def is_export(records: list[Record]) -> bool:
    return all(
        isinstance(task.get("data"), dict) and isinstance(task.get("annotations"), list)
        for task in records
    )


def rows_of_export(tasks: list[Record]) -> tuple[list[Record], dict[str, str]]:
    """The rows, with a column per question and per field of the tasks' data, and their roles.

    An annotation that is marked as ground truth is gold, not a vote: it goes in the column
    ``ground_truth.QUESTION``. A skipped annotation has no answer.
    """
    try:
        rows = [
            (task["data"], {_ID: task.get("id", number), **row})
            for number, task in enumerate(tasks, 1)
            for row in map(_row, task["annotations"] or [{}])
        ]
    except (AttributeError, KeyError, TypeError):
        raise ValueError("its annotations are not as Label Studio writes them") from None
    names = dict.fromkeys(name for _, row in rows for name in row)
    questions = [
        name for name in names if name != _ID and name.split(".")[0] not in (_WORKER, _GOLD)
    ]
    roles = {"id": _ID, "worker": _WORKER}
    if len(questions) < 2:  # Tasks that nobody has answered yet are cases with no votes.
        roles["vote"] = questions[0] if questions else _NO_QUESTION
    for data, row in rows:
        row |= {name: None for name in roles.values() if name not in row}
        row.update((f"data.{name}" if name in names else name, cell) for name, cell in data.items())
    return [row for _, row in rows], roles


def _row(annotation: Record) -> Record:
    answers: dict[str, list[Any]] = {}
    for result in [] if annotation.get("was_cancelled") else annotation.get("result", []):
        if "from_name" in result:  # A relation between regions answers no question.
            value = result["value"]
            # Spans and boxes say where as well as what, and stay lists, which are refused if used.
            given = value.get("choices", value.get("rating", value.get("number", [[value]])))
            located = value.keys() & {"start", "x", "points"}
            found = answers.setdefault(result["from_name"], [])
            found += [[value]] if located else given if isinstance(given, list) else [given]
    if annotation.get("ground_truth"):
        return {f"{_GOLD}.{name}": given for name, given in answers.items()}
    who = annotation.get("completed_by")
    who = who.get("email") or who.get("id") if isinstance(who, dict) else who
    return {_WORKER: who} | {name: given or None for name, given in answers.items()}
