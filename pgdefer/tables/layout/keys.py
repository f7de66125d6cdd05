"""Ids of several columns, and which keys of {outer: {inner: answer}} are the workers."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ..cells.encoding import encode
from ..cells.spelling import find_names, listed
from ..formats.records import TWO_KEYS
from ..options import Options
from .names import read_tasks
from .sheet import Page, Sheet


def with_joint_id(page: Page, options: Options) -> Page:
    """With a column that joins the parts of the id with |, if the page has them."""
    sheet = Sheet([page], [])
    if not options.id_parts or not (held := [name for name in options.id_parts if page.find(name)]):
        return page
    if len(held) < len(options.id_parts) and page.find("task"):
        return page  # As route writes it.
    parts = []
    for name in options.id_parts:
        cells = read_tasks(sheet, sheet.require(name, "every part of the id is needed"))
        plain = pc.replace_substring_regex(cells.values, r"^(\d+)\.0$", r"\1")
        parts.append(pc.replace_substring_regex(plain, r"([|\\])", r"\\\1").take(cells.codes[0]))
    return page.with_columns({options.joint_id: encode(pc.binary_join_element_wise(*parts, "|"))})


def task_and_worker(sheet: Sheet, options: Options) -> dict[str, str]:
    """The roles of the outer and the inner keys, if the table has them."""
    if sheet.grids[0].header != TWO_KEYS:
        return {}
    keys = TWO_KEYS[:2]
    if (given := sheet.find(options.id_column)) in keys:
        task = keys.index(str(given))
    elif (given := sheet.find(options.worker, options.usual.get("worker"))) in keys:
        task = 1 - keys.index(str(given))
    else:
        task = _task_key(sheet, options)
        workers = listed(sheet.select([keys[1 - task]]).texts[:4], 3).replace(
            "and 1 more", "and so on"
        )
        sheet.note(
            f"took the {keys[1 - task]} keys ({workers}) as the workers; --worker {keys[task]} "
            "reads it the other way."
        )
    return {"id": keys[task], "worker": keys[1 - task]}


def _task_key(sheet: Sheet, options: Options) -> int:
    """Votes on one case agree more than votes by one worker, and cases are usually the more."""
    outer, inner, votes = (sheet.select([name]) for name in TWO_KEYS)
    known = [np.mean(find_names(keys.values, options.known) >= 0) for keys in (outer, inner)]
    if known[0] != known[1]:
        return int(np.argmin(known))
    answer = np.where(votes.fractions, -1.0 - (votes.numbers > 0.5), np.arange(len(votes.values)))
    said = answer[votes.codes[0]]
    chance = _agreement(np.zeros(said.size), said)
    lifts = [_agreement(keys.codes[0], said) - chance for keys in (outer, inner)]
    task = int(lifts[1] > lifts[0])
    sizes = len(outer.values), len(inner.values)
    is_plain = lifts[task] > max(3 * lifts[1 - task], 0.1)
    if not (is_plain or (lifts[task] > lifts[1 - task] and sizes[task] > sizes[1 - task])):
        sheet.fail(
            f"either the outer keys ({listed(outer.texts, 3)}) or the inner ones "
            f"({listed(inner.texts, 3)}) may be the workers: give --worker outer or --worker inner"
        )
    return task


def _agreement(key: np.ndarray, said: np.ndarray) -> float:
    """The share of the pairs of votes under one key that are equal."""
    equal = pd.DataFrame({"key": key, "said": said}).value_counts()
    sizes = equal.groupby("key").sum()
    return float((equal * (equal - 1)).sum() / max((sizes * (sizes - 1)).sum(), 1))
