"""Paths into nested cells, such as annotations[task=T0].value. Lists on the way become rows."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.checks import Indices, fold
from ..cells.cells import Cells
from ..cells.encoding import Encoded, encode
from ..cells.nested import OPENING, SELECTOR, Keys, bare, fields, opened
from ..cells.spelling import is_pattern, key, listed, pasted, quoted
from ..formats.grid import Record, check_size, column_of
from .sheet import Page, Sheet
from .suggestions import QUESTION, WORKER, is_named


@dataclass(frozen=True)
class Wanted:
    """The names and patterns to look for. A pattern among the ``single`` makes just one column.

    ``worker`` and ``ids`` may tell apart the items of a list on the way to ``vote``.
    """

    names: Collection[str]
    single: Collection[str] = ()
    vote: str | None = None
    worker: str | None = None
    ids: Collection[str] = ()


@dataclass(eq=False)
class _Node:
    """A step that some paths share. ``columns`` are those that end here."""

    path: str
    selector: str | None = None
    columns: list[str] = field(default_factory=list)
    children: dict[str, list["_Node"]] = field(default_factory=dict)
    lists: list[list[Any]] = field(default_factory=list)  # Those that became rows here.

    def child(self, step: str, selectors: dict[str, str]) -> "_Node":
        path = f"{self.path}.{step}" if self.path else step
        selector, alike = selectors.get(fold(path)), self.children.setdefault(step, [])
        if not (found := [node for node in alike if node.selector == selector]):
            alike += (found := [_Node(path, selector)])
        return found[0]

    def nodes(self) -> Iterator["_Node"]:
        yield self
        for alike in self.children.values():
            for node in alike:
                yield from node.nodes()


def follow_paths(page: Page, wanted: Wanted, notes: list[str]) -> Page:
    """The page with a column for each path that it has."""
    root, entered = _Node(""), []
    for column, paths in _entering(page, wanted.names).items():
        cells = page.column(column)
        values = list(map(opened, cells.values.to_pylist()))
        for steps, name in _resolved(column, values, paths, wanted.single):
            # The vote's choice of an item holds for the other fields of that list too.
            node, selectors = root, _selectors(wanted.vote or "") | _selectors(name)
            for step in steps:
                node = node.child(step, selectors)
            node.columns.append(name)
        if column in root.children:
            _check_plain(Sheet([page], notes).select([column]), values)
        entered += [(column, node, cells, values) for node in root.children.get(column, [])]
    if not entered:
        return page
    parts = [(cells, [_rows(v, node, page) for v in values]) for _, node, cells, values in entered]
    sizes = np.array([np.array(list(map(len, rows)))[cells.codes] for cells, rows in parts])
    most = sizes.max(axis=0)
    if (uneven := ((sizes > 1) & (sizes < most)).any(axis=0)).any():
        _refuse_uneven(page, [node for _, node, _, _ in entered], int(uneven.argmax()))
    for node in root.nodes():
        if node.lists and node.selector is None:
            _refuse_several_answers(node, wanted, page)
    row, within = unrolled(most)
    columns: dict[str, Encoded] = {}
    for (cells, rows), size in zip(parts, sizes, strict=True):
        starts = np.cumsum([0, *map(len, rows)])
        columns |= _columns(rows, starts[cells.codes[row]] + within * (size[row] > 1))
    named = set(map(fold, wanted.names))
    hidden = [column for column, *_ in entered if fold(column) not in named]
    return (page if row.size == len(page) else page.take(row)).with_columns(columns, hidden)


def unrolled(sizes: Indices) -> tuple[Indices, Indices]:
    """For each item of lists of these sizes, its list and its place there."""
    row = np.repeat(np.arange(sizes.size), sizes)
    return row, np.arange(row.size) - (sizes.cumsum() - sizes)[row]


def _check_plain(column: Cells, values: list[Any]) -> None:
    """No path leads into text, which may be JSON that a spreadsheet cut short."""
    texts = pa.array([value for value in values if isinstance(value, str)], pa.string())
    plain = pc.is_in(column.values, texts).to_numpy(zero_copy_only=False) & ~column.missing
    column.refuse(plain & column.holds(OPENING), "which is not valid JSON: correct or delete it")
    sentence = f"read nothing from {{}} where {quoted(column.names[0])} is no list or object"
    column.note_rows(plain[column.codes[0]], sentence)


def _entering(page: Page, names: Collection[str]) -> dict[str, list[str]]:
    """The nested columns, and the paths that may lead into each."""
    found = defaultdict(list)
    for name in dict.fromkeys(names) if page.grid.may_nest else ():
        if fold(name) in page.titles:
            continue
        path = fold(bare(name))
        heads = {path[: dot.start()] for dot in re.finditer(r"\.|$", path)}
        # JSON's inner fields are columns like any other, but elsewhere a pattern must ask for them.
        if is_pattern(path) and ("." in path or page.grid.is_json):
            start = re.split(r"[*?\[]", path)[0]
            heads |= {title for title in page.titles if f"{title}.".startswith(start)}
        for title in sorted(heads & page.titles.keys()):
            found[page.titles[title]].append(name)
    return {
        column: paths
        for column, paths in found.items()
        if page.is_nested(column) and page.numeric_lists(column) is None
    }


def _resolved(
    column: str, values: list[Any], paths: list[str], single: Collection[str]
) -> Iterator[tuple[Keys, str]]:
    """The steps to each field that a path names, and the name of its column."""
    leaves = dict.fromkeys(steps for value in values for steps, _ in fields(value, (column,)))
    inner = {steps[:end] for steps in leaves for end in range(1, len(steps))}
    names = {steps: fold(".".join(steps)) for steps in [*leaves, *inner]}
    exact = {name: steps for steps, name in names.items()}
    for path in paths:
        if (glob := fold(bare(path))) in exact:
            yield exact[glob], path
        elif is_pattern(glob):
            for steps in leaves:
                if len(steps) > 1 and steps not in inner and fnmatchcase(names[steps], glob):
                    yield steps, path if path in single else _spelled(steps, _selectors(path))


def _selectors(path: str) -> dict[str, str]:
    """Each selector, under the path of its list."""
    return {fold(bare(path[: found.start()])): found[1] for found in SELECTOR.finditer(path)}


def _spelled(steps: Keys, selectors: dict[str, str]) -> str:
    own = (selectors.get(fold(".".join(steps[: end + 1]))) for end in range(len(steps)))
    return ".".join(step + f"[{s}]" * bool(s) for step, s in zip(steps, own, strict=True))


def _rows(value: Any, node: _Node, page: Page) -> list[Record]:
    """The rows that one value gives, which is at least one."""
    if node.children or node.selector:
        value = opened(value)
    if isinstance(value, list) and node.selector not in (None, "*"):
        value = _selected(value, str(node.selector))
    own = dict.fromkeys(node.columns, value) if value is not None else {}
    if not node.children:
        return [own]
    if isinstance(value, list):
        node.lists.append(value)
    return [own | row for row in _inside(value, node, page)] or [own]


def _inside(value: Any, node: _Node, page: Page) -> list[Record]:
    if isinstance(value, list):
        return [row for item in value for row in _inside(opened(item), node, page)]
    if not isinstance(value, dict):
        return []
    rows: list[Record] = [{}]
    for step, inner in value.items():
        for child in node.children.get(str(step), ()):
            more = _rows(inner, child, page)
            if len(more) == 1:
                for row in rows:
                    row.update(more[0])
            elif len(rows) in (1, len(more)):
                rows = [a | b for a, b in zip(rows * (len(more) // len(rows)), more, strict=True)]
            else:
                _refuse_uneven(page, [node], None)
    return rows


def _selected(items: list[Any], selector: str) -> list[Any]:
    if selector.isdigit():
        return items[int(selector) :][:1]
    name, _, wanted = selector.partition("=")
    return [item for item in items if key(str(_flat(item).get(fold(name)))) == key(wanted)]


def _flat(item: Any) -> Record:
    return {fold(".".join(steps)): value for steps, value in fields(item)}


def _columns(rows: list[list[Record]], chosen: Indices) -> dict[str, Encoded]:
    """Each column's cells are gathered where they are, since most raters skip most cases."""
    filled, count = defaultdict[str, dict[int, Any]](dict), 0
    for count, row in enumerate((row for own in rows for row in own), 1):
        for name, value in row.items():
            filled[name][count - 1] = value
    check_size(chosen.size, len(filled))
    columns = {}
    for name, cells in filled.items():
        found = encode(column_of([*cells.values(), None]))
        codes = np.full(count, found.codes[-1])
        codes[list(cells)] = found.codes[:-1]
        columns[name] = found._replace(codes=codes[chosen])
    return columns


def _refuse_uneven(page: Page, nodes: list[_Node], row: int | None) -> None:
    columns = (name for node in nodes for each in node.nodes() for name in each.columns)
    place = "" if row is None else f" in row {page.number(row)}"
    raise ValueError(
        f"{page.source}: {listed(columns)} lead through lists of different lengths{place}, which "
        "cannot be paired: choose one item of a list, as in list[0].field or list[name=a].field"
    )


def _refuse_several_answers(node: _Node, wanted: Wanted, page: Page) -> None:
    """The items of a list are separate votes only if they are of other cases or other workers."""
    below = {name: each.path for each in node.nodes() for name in each.columns}
    vote = wanted.vote
    if vote is None or not any(fnmatchcase(fold(p), fold(bare(vote))) for p in below.values()):
        return
    if below.keys() & set(wanted.ids):
        return
    start, worker = len(node.path) + 1, below.get(wanted.worker or "")
    lists = [[_flat(item) for item in items] for items in node.lists]
    several = [items for items in lists if len(items) > 1]
    names = dict.fromkeys(name for items in lists for item in items for name in item)
    names = {name: None for name in names if name not in {fold(p[start:]) for p in below.values()}}

    def varies(name: str) -> bool:
        return 2 * sum(len({str(i.get(name)) for i in own}) > 1 for own in several) > len(several)

    def choosing(selector: str) -> str:
        ends = (dot.start() for dot in re.finditer(r"\.", vote))
        end = next((end for end in ends if fold(bare(vote[:end])) == fold(node.path)), len(vote))
        return f"--vote {pasted(f'{vote[:end]}[{selector}]{vote[end:]}')}"

    problem = f"{page.source}: {quoted(node.path)} lists"
    for name in (name for name in names if is_named(name, QUESTION)):
        asked = list(dict.fromkeys(str(i[name]) for own in lists for i in own if name in i))
        if len(asked) > 1:
            raise ValueError(
                f"{problem} answers to several questions ({listed(asked)}): choose one, as with "
                f"{choosing(f'{name}={asked[0]}')}"
            )
    if not several or (worker and varies(fold(worker[start:]))):
        return
    signatures = [name for name in names if is_named(name, WORKER)]
    if wanted.worker is None and (own := next(filter(varies, signatures), None)):
        raise ValueError(f"{problem} several workers: give --worker {pasted(f'{node.path}.{own}')}")
    if wanted.worker or signatures:
        raise ValueError(
            f"{problem} several answers by one worker: give {choosing('0')} to read the first; "
            "[FIELD=VALUE] in place of [0] chooses another, and [*] merges them all"
        )
