"""Options that would read a table, guessed from its names and cells. They decide nothing."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import chain
from typing import Any

from ...core.checks import fold
from ..cells.nested import Keys, fields, opened
from ..cells.spelling import listed, pasted
from ..formats.records import KEY
from ..labels.column_names import alike, pattern_of
from ..options import Options
from .sheet import Sheet

PEOPLE = r"worker|annotator|rater|reviewer|judge|coder|label+er|contributor"
WORKER = rf"{PEOPLE}|user|completed_by|model|evaluator|grader"
TASK = r"hit|task|unit|item|case|question|example|doc|image|subject|instance|pair|input|sample"
QUESTION = r"task|question|from|criterion|metric|aspect|dimension"

# The likelier first.
_ANSWERS = (
    "annotation", "response", "decision", "verdict", "vote", "choice", "accept", "answer",
    "output", "judg", "rating", "label", "value", "score", "grade", "winner",
)  # fmt: skip
_NOT_ANSWER = r"status|type|time|at|id|gold|golden|version"
_SAMPLED = 500


def is_named(name: str, words: str) -> bool:
    return re.fullmatch(rf"(.*[\W_])?({words})[\W_]?(ids?|name|hash)?", fold(name)) is not None


def named_like(names: Iterable[str], words: str, besides: Collection[str] = ()) -> str | None:
    found = (name for name in names if is_named(name, words) and name not in besides)
    return min(found, key=lambda name: not fold(name).endswith("id"), default=None)


def flags(*names: str | None) -> str:
    pairs = zip(("--id", "--worker", "--vote"), names, strict=True)
    return " ".join(f"{flag} {pasted(name) if name else 'COL'}" for flag, name in pairs)


def for_flat(sheet: Sheet, options: Options) -> str | None:
    """For a table that seems to have a row per vote."""
    worker = options.worker or named_like(sheet.names, PEOPLE) or named_like(sheet.names, "user")
    if worker is None:
        return None
    task = _task(sheet, options, sheet.names)
    others = [name for name in sheet.names if name not in (task, worker)]
    cells: dict[Keys, list[Any]] = {(name,): _sample(sheet, name) for name in others}
    vote = next(iter(options.votes), None) or next((s[0] for s in _ranked(cells, True)), None)
    for names in alike(others) if vote is None else ():
        own = [cells[name,] for name in names]
        if all(None in c and len(set(map(str, c))) == 2 for c in own):  # Ticks.
            return flags(task, worker, pattern_of(names))
    return flags(task, worker, vote)


def for_nested(sheet: Sheet, options: Options, column: str | None = None) -> str | None:
    """For votes inside the cells of this column, or of any."""
    cells = {name: _sample(sheet, name) for name in sheet.names}
    found: dict[Keys, list[Any]] = defaultdict(list)
    for name, values in cells.items():
        for steps, value in (pair for cell in values for pair in fields(cell, (name,))):
            found[steps].append(value)
    names = [".".join(steps) for steps in found]
    nested = [n for n in sheet.names if n in (column or n,) and sheet.is_nested(n)]
    if column is None and (pair := _side_by_side(cells)):
        return _given(id=_task(sheet, options, names), worker=pair[0], vote=pair[1])
    if not (ranked := _ranked({s: v for s, v in found.items() if s[0] in nested})):
        return None
    best = ranked[0]
    if column is not None and column == sheet.find(options.label):
        return _given(label=".".join(best))
    vote, near = ".".join(best), [name for name in names if name.startswith(f"{best[0]}.")]
    worker = named_like(near, WORKER) or named_like(sheet.names, f"{PEOPLE}|user|model")
    item = named_like((name for name in near if fold(name).endswith("id")), TASK)
    if worker is None and item and sheet.grids[0].roles.get("id") == KEY:
        return flags(item, KEY, vote)  # The keys are the raters.
    if (pattern := _keyed(best, found)) is not None:
        values = [v for s in found if _fits(s, pattern) for v in found[s] if v is not None]
        if all(isinstance(value, bool) for value in values) and worker:
            vote = ".".join(pattern)  # A tick for each class.
        elif worker is None:
            return _given(id=_task(sheet, options, names), experts=".".join(pattern))
    others = listed((".".join(steps) for steps in ranked[1:]), 5)
    rest = f" (other fields are {others})" if others else ""
    return (
        _given(id=_task(sheet, options, names), worker=options.worker or worker, vote=vote) + rest
    )


def _given(**values: str | None) -> str:
    return " ".join(f"--{flag} {pasted(value)}" for flag, value in values.items() if value)


def _task(sheet: Sheet, options: Options, names: list[str]) -> str | None:
    """Inside a row's list, a plain id is the answer's own, and a task is its question."""
    if options.id_column:
        return None if options.id_parts else options.id_column
    if found := sheet.find(sheet.grids[0].roles.get("id"), "id", "task"):
        return found
    inner = [name for name in names if name not in sheet.names and not is_named(name, WORKER)]
    words = TASK if len(sheet) > 1 else f"id|{TASK}"
    inner = [name for name in inner if len(sheet) == 1 or fold(name).endswith("id")]
    return named_like(sheet.names, TASK) or named_like(inner, words)


def _sample(sheet: Sheet, name: str) -> list[Any]:
    page = sheet.pages[0]
    if not page.is_readable(name):
        return []
    values, _, codes = page.column(name)
    texts = values.take(codes[:_SAMPLED]).to_pylist()
    return [opened(text) or None for text in texts]


def _side_by_side(cells: dict[str, list[Any]]) -> tuple[str, str] | None:
    """A list of workers, and a list of votes that is as long in every row."""

    items = {
        name: [cell if isinstance(cell, list) else str(cell).split(",") for cell in own]
        for name, own in cells.items()
        if not any(isinstance(cell, dict) for cell in own)
    }
    lengths = {name: list(map(len, own)) for name, own in items.items()}
    for worker in (name for name in items if is_named(name, f"({WORKER})s?")):
        others = [name for name in items if name != worker and lengths[name] == lengths[worker]]
        ranked = _ranked({(name,): list(chain(*items[name])) for name in others})
        if ranked and max(lengths[worker]) > 1:
            return worker, ranked[0][0]
    return None


def _ranked(found: dict[Keys, list[Any]], only_named: bool = False) -> list[Keys]:
    """The fields that could hold answers, by their names and then by how full they are."""

    def rank(steps: Keys) -> tuple[int, ...]:
        places = [
            min((i for i, word in enumerate(_ANSWERS) if word in fold(step)), default=len(_ANSWERS))
            for step in steps
        ]
        return min(places), places[-1], -len(found[steps])

    def could_be(steps: Keys) -> bool:
        values = [value for value in found[steps] if value is not None]
        distinct = len({"" if isinstance(v, float) and 0 < v < 1 else str(v) for v in values})
        soft = any(isinstance(value, float) and 0 < value < 1 for value in values)
        other = is_named(steps[-1], f"{_NOT_ANSWER}|{WORKER}|{QUESTION}|task_label")
        named = rank(steps)[0] < len(_ANSWERS) or not only_named
        return named and not other and (soft or 2 <= distinct <= max(len(values) / 2, 5))

    return sorted(filter(could_be, found), key=rank)


def _keyed(steps: Keys, found: dict[Keys, list[Any]]) -> Keys | None:
    """The path with a * for the step, if any, under whose every key the same answers recur."""
    for place in range(1, len(steps)):
        pattern = (*steps[:place], "*", *steps[place + 1 :])
        sets = [
            {float if isinstance(value, float) else value for value in values} - {None}
            for other, values in found.items()
            if _fits(other, pattern)
        ]
        if len(sets) > 1 and 4 * len(set().union(*sets)) <= 3 * sum(map(len, sets)):
            return pattern
    return None


def _fits(steps: Keys, pattern: Keys) -> bool:
    return len(steps) == len(pattern) and all(
        b in (a, "*") for a, b in zip(steps, pattern, strict=True)
    )
