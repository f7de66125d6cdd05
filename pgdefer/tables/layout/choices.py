"""Cells with several answers ticked, and one option of those as a question of yes or no."""

from collections import Counter

import numpy as np

from ...core.checks import Flags, Floats
from ..cells.cells import Cells, meanings
from ..cells.nested import answers_in, opened
from ..cells.spelling import listed, pasted, quoted
from ..labels.classes import SIDE
from ..labels.column_names import alike, pattern_of, split_names
from ..options import Options
from .diagnostics import refuse_items
from .sheet import Sheet
from .suggestions import for_nested

_SEPARATORS = "\n|;,"


def single_answers(cells: Cells, sheet: Sheet, options: Options) -> Cells:
    """The cells with one plain answer each: the only one listed, or yes or no for ``--option``."""
    if options.option is None and not cells.holds(rf"^([\[{{]|```)|[{_SEPARATORS}]").any():
        return cells
    values = list(map(opened, cells.texts))
    found = list(map(answers_in, values))
    if (unclear := np.array([answers is None for answers in found])).any():
        fix = for_nested(sheet, options, cells.column_of(unclear))
        cells.fail_at(
            unclear,
            "which has several fields: give the path to the answer"
            + (f", as with {fix}" if fix else ", as in COLUMN.FIELD"),
        )
    is_list = np.array([isinstance(value, list | dict) for value in values])
    ticked = [answers or [] for answers in found]
    for code in np.flatnonzero(~is_list & np.isnan(cells.numbers)):
        ticked[code] = _cut(cells.texts[code], options.option or "")
    if options.option is not None:
        return _as_yes_or_no(cells, ticked, is_list, options)
    sizes = np.array(list(map(len, ticked)))
    several = (sizes > 1) & (is_list | (_are_combinations(ticked) & (options.classes is None)))
    if several.any():
        common = [name for name, _ in Counter(n for own in ticked for n in own).most_common()]
        cells.fail_at(
            several,
            f"so cells hold several answers ({listed(common)}): take one of them as yes or no, as "
            f"with --option={pasted(common[0])}",
        )
    pairs = zip(cells.texts, ticked, is_list, strict=True)
    return (
        cells.respelled(["".join(own) if flag else text for text, own, flag in pairs])
        if is_list.any()
        else cells
    )


def ticked_option(columns: list[Cells], marks: Floats, option: str) -> Cells:
    """Of a column per option, one as yes or no. A row with no tick at all is left blank."""
    names = [column.names[0] for column in columns]
    parts = split_names(names)[1]
    if not (found := [m in meanings([option]) for m in meanings(parts)]).count(True):
        columns[0].source.fail(f"--option {quoted(option)} is none of {listed(parts)}")
    ticks = marks[:, found.index(True)] > 0
    return columns[0].with_texts(["", "no", "yes"], ticks + 1 * marks.any(axis=1))


def refuse_several_ticks(sheet: Sheet, columns: list[Cells], marks: Floats) -> None:
    if not (several := (marks == 1).sum(axis=1) > 1).any() or marks.max() > 1:
        return
    names = [column.names[0] for column in columns]
    parts = split_names(names)[1]
    if all(part.isdigit() for part in parts):
        refuse_items(sheet, names)
    file, row = sheet.where(columns[0].row(several.argmax()))
    raise ValueError(
        f"{file}: row {row} holds several answers in {listed(names)}: take one of them as yes or "
        f"no, as with --option={pasted(parts[0])}, or give --vote only one column"
    )


def refuse_lone_tick(sheet: Sheet, votes: Cells) -> None:
    """Refuse a column that only ever says yes, because its neighbours hold the other classes."""
    [vote] = votes.names
    if np.count_nonzero(~votes.missing) != 1 or not votes.missing.any():
        return
    blank = votes.missing[votes.codes[0]]
    for names in (names for names in alike(sheet.names) if vote in names):
        others = [sheet.select([name]) for name in names if name != vote]
        filled = [~other.missing[other.codes[0]] for other in others]
        if all(np.count_nonzero(~c.missing) <= 1 for c in others) and np.any(filled & blank):
            part = split_names(names)[1][names.index(vote)]
            fix = f"--vote {pasted(pattern_of(names))}"
            sheet.fail(
                f"{quoted(vote)} is only ever ticked or blank, and the other class is in "
                f"{listed(other.names[0] for other in others)}: give {fix}"
                + f" --option={pasted(part)}"
                * bool(np.any(filled & ~blank))
            )


def _cut(text: str, option: str) -> list[str]:
    separator = next((mark for mark in _SEPARATORS if mark in text and mark not in option), None)
    parts = [text] if separator is None else text.split(separator)
    return [part.strip() for part in parts if part.strip()]


def _are_combinations(ticked: list[list[str]]) -> Flags:
    """A class may have a comma in its name, but then its parts are not answers by themselves."""
    alone = {own[0] for own in ticked if len(own) == 1}
    orders = Counter(frozenset(own) for own in ticked)
    return np.array(
        [len(set(own)) > 1 and (alone >= set(own) or orders[frozenset(own)] > 1) for own in ticked]
    )


def _as_yes_or_no(cells: Cells, ticked: list[list[str]], is_list: Flags, options: Options) -> Cells:
    [option] = meanings([str(options.option)])
    words = ~np.isnan(cells.look_up(SIDE)) & (np.isnan(cells.numbers) | isinstance(option, str))
    if (words | cells.missing).all():
        return cells  # Already yes or no, as gold and the answers to route's questions may be.
    names = list(dict.fromkeys(name for own in ticked for name in own))
    wanted = {
        name for name, meaning in zip(names, meanings(names), strict=True) if meaning == option
    }
    if not wanted and options.need_labels:
        cells.source.fail(f"--option {quoted(str(options.option))} is none of {listed(names)}")
    said = ["yes" if wanted.intersection(own) else "no" for own in ticked]
    return cells.respelled(np.where(cells.missing & ~is_list, "", said).tolist())
