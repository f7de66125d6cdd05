"""A page is made to be sent, so it holds no case's text, id or rare value, and no folder."""

import os
import re
import shlex
from collections.abc import Sequence

from ...evaluation.findings import Findings
from ...fairness.equal_rates import FEWEST_CASES

_OPTION = re.compile(r"(--[\w-]+=|-\w|)(.*)", re.DOTALL)


def command_line(argv: Sequence[str]) -> str:
    """The command as it was typed, with each path cut down to its file's name."""

    def without_folder(word: str) -> str:
        option, value = _OPTION.findall(word)[0]
        folder, name = os.path.split(value)
        return option + name if os.path.isdir(folder) else word

    return shlex.join(["pgdefer", *map(without_folder, argv)])


def withheld(notes_on_files: Sequence[str]) -> list[str]:
    """What a page says in place of the readers' notes, any of which may quote a cell or a path."""
    if not notes_on_files:
        return []
    return [
        f"The command printed {len(notes_on_files):,} note(s) on how it read the files. They are "
        "left out here, since they may quote cases."
    ]


def without_small_groups(result: Findings) -> Findings:
    """An evaluation that does not name a group of a few cases, who could be told from it."""
    named = {name: size for name, size in result["groups"].items() if size >= FEWEST_CASES}
    if not (n_small := len(result["groups"]) - len(named)):
        return result

    def masked(mark: Findings) -> Findings:
        return mark if mark["group"] in named else mark | {"group": "a small group"}

    reviewers = [
        each | {"marked": list(map(masked, each["marked"]))} for each in result["reviewers"]
    ]
    note = f"{n_small:,} group(s) of under {FEWEST_CASES} cases are not named."
    return result | {"groups": named, "reviewers": reviewers, "notes": [*result["notes"], note]}
