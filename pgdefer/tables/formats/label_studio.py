"""Label Studio's JSON export, as a table with a row per annotation and a column per question."""

from dataclasses import replace
from typing import Any

from ..cells.spelling import counted, listed
from .grid import NO_ANSWER, Grid, Record, grid_of

_ID, _WORKER, _GOLD, _SKIPPED = "id", "annotator", "ground_truth", "was_cancelled"


def is_export(records: list[Record]) -> bool:
    """Other tools have data and annotations too, but not the results inside these."""
    if not all(isinstance(t.get("data"), dict) and isinstance(_of(t), list) for t in records):
        return False
    annotations = [annotation for task in records for annotation in _of(task)]
    return all(isinstance(each, dict) for each in annotations) and (
        not annotations or any("result" in each for each in annotations)
    )


def read_export(tasks: list[Record]) -> Grid:
    """An annotation marked as ground truth is gold, in the column ``ground_truth.QUESTION``."""
    marks_gold, notes = _marks_gold(tasks)
    try:
        rows = [
            (task["data"], row)
            for number, task in enumerate(tasks, 1)
            for annotation in _of(task) or [{}]
            for row in _rows(task.get("id", number), annotation, marks_gold)
        ]
    except (AttributeError, KeyError, TypeError):
        raise ValueError("its annotations are not as Label Studio writes them") from None
    names = dict.fromkeys(name for _, row in rows for name in row)
    questions = [n for n in names if n.split(".")[0] not in (_ID, _WORKER, _GOLD, _SKIPPED)]
    roles = {"id": _ID, "worker": _WORKER}
    if len(questions) < 2:  # Tasks that nobody has answered yet are cases with no votes.
        roles["vote"] = questions[0] if questions else NO_ANSWER
    for data, row in rows:
        row |= {name: None for name in roles.values() if name not in row}
        row.update((f"data.{name}" if name in names else name, cell) for name, cell in data.items())
    return replace(grid_of([row for _, row in rows], roles), notes=notes, questions=questions)


def _of(task: Record) -> Any:
    return task.get("annotations", task.get("completions"))


def _marks_gold(tasks: list[Record]) -> tuple[bool, list[str]]:
    """An import marks every annotation as ground truth, and the mark then says nothing."""
    marked = [own for task in tasks if (own := [a for a in _of(task) if a.get(_GOLD)])]
    if not (count := sum(map(len, marked))):
        return False, []
    shared = sum(len(set(map(_who, own))) > 1 for own in marked)
    if 2 * shared > len(marked) or count == sum(len(_of(task)) for task in tasks):
        return False, [
            f"took the {counted(count, 'annotation')} marked as ground truth as votes, since an "
            "import marks them all; --truth can give the gold."
        ]
    authors = listed(dict.fromkeys(str(_who(each)) for own in marked for each in own))
    return True, [
        f"the gold is {counted(count, 'annotation')} marked as ground truth, by {authors}."
    ]


def _who(annotation: Record) -> Any:
    who = annotation.get("completed_by")
    return who.get("email") or who.get("id") if isinstance(who, dict) else who


def _rows(task: Any, annotation: Record, marks_gold: bool) -> list[Record]:
    """One, or one for each item if the task has several."""
    is_gold = marks_gold and annotation.get(_GOLD)
    who: Record = {} if is_gold else {_WORKER: _who(annotation)}
    if annotation.get(_SKIPPED):
        return [{_ID: task, **who, _SKIPPED: True}]
    items: dict[Any, dict[str, list[Any]]] = {}
    for result in annotation.get("result") or []:
        if "from_name" in result and result.get("value"):  # A relation answers no question.
            item = task if result.get("item_index") is None else f"{task}|{result['item_index']}"
            name = f"{_GOLD}.{result['from_name']}" if is_gold else result["from_name"]
            items.setdefault(item, {}).setdefault(name, []).extend(_answers(result))
    return [{_ID: item, **who, **answers} for item, answers in (items or {task: {}}).items()]


def _answers(result: Record) -> list[Any]:
    """Spans and boxes say where as well as what, so they stay objects."""
    value = result["value"]
    if value.keys() & {"start", "x", "points"}:
        return [value]
    given = value.get(result.get("type"), next(iter(value.values())) if len(value) == 1 else value)
    return given if isinstance(given, list) else [given]
