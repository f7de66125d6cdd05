"""Cases and their votes, from a wide table or a long one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices
from ..core.votes import Votes
from .answers import new_tasks, routed_apart, with_answers
from .cells.cells import Cells
from .cells.spelling import counted, listed, matching, quoted
from .labels.ballots import VoteCells
from .labels.chances import as_chances
from .labels.classes import Classes
from .labels.discovery import find_classes
from .labels.probabilities import as_format_1_read, read_classifier
from .labels.tally import ALONE, UNKNOWN
from .labels.votes import decode_ratings, read_votes, says_no_with_minus_one
from .layout.ballots import answers_of, read_ballots
from .layout.columns import read_chances, read_feature, read_groups, read_units, read_weights
from .layout.form import Layout, find_layout
from .layout.joins import CaseIndex, find_cases
from .layout.opening import a_row_per_vote, open_truth, open_votes
from .layout.roles import expert_columns, find_roles
from .layout.times import read_times
from .options import Options, Paths, as_list, as_paths


@dataclass(frozen=True, eq=False)
class Table:
    """Cases read from files. Whatever was not asked for is None.

    Attributes
    ----------
    ids, groups : arrays of str, one per case
    votes : codes into ``classes``; with two classes a vote may be the chance of the second
    experts : the name of each column of ``votes``
    probabilities : mapping from expert to (cases, classes)
        Past two classes, the answers that were given as probabilities, and NaN elsewhere.
        ``votes`` holds the likeliest class of each.
    anonymous : those of ``experts`` that stand for unknown workers, whom nobody can ask
    labels : each case's code into ``classes``, or -1 for no gold; None for new cases
    gold_chance : each case's chance of having been checked, NaN for found gold; None if not given
    classes : their names, as the file spells them; of two, the second is the positive one
    positive_known : False if two classes have no natural order and none was chosen
    features : DataFrame
        Numbers as floats, vectors as arrays (None if blank), and the rest as lower-case categories.
    classifier : probabilities, of shape (cases, classes)
    weights : each case's weight
    units : a code for each case; cases with the same code must share a fold
    times : when each case came, as numbers or dates
    columns : the file's names for "label", "group", "text", "classifier_column", "id" and so on
    reading : the keywords with which new cases are read as these were, ready for JSON
    notes : sentences that say what was set aside or merged
    """

    ids: np.ndarray
    votes: Votes
    experts: list[str]
    probabilities: dict[str, Floats] | None
    anonymous: list[str]
    labels: np.ndarray | None
    gold_chance: Floats | None
    classes: tuple[str, ...]
    positive_known: bool
    groups: np.ndarray | None
    text: list[str] | None
    features: pd.DataFrame | None
    classifier: Floats | None
    weights: Floats | None
    units: Indices | None
    times: np.ndarray | None
    columns: dict[str, str]
    reading: dict[str, Any]
    notes: list[str]


def read_table(path: Paths, **keywords: Any) -> Table:
    """Read a file, or several, with a row per case or a row per vote.

    The keywords are the commands' options, as in docs/tables.md; `Options` lists them all.
    """
    options, notes = Options(**keywords), list[str]()
    sheet = open_votes(as_paths(path), options, notes, options.hints)
    sheet, routed = routed_apart(sheet, options)
    truth = None if options.truth is None else open_truth(options.truth, options, notes)
    layout = find_layout(sheet, options)
    roles = find_roles(sheet, layout, truth, options)
    if layout.vote is None and truth is None and not roles["id"]:
        layout = Layout(task=None)  # A column called id or task has another role.
    experts = [] if layout.vote else expert_columns(sheet, layout, roles, options)
    sheet, layout = a_row_per_vote(sheet, layout, experts, options)
    cases, id_column = find_cases(sheet, layout, truth, options, roles.need(truth))
    if routed is not None and not (roles.need(sheet) or roles.need(truth)):
        cases = cases.with_more(new_tasks(routed, cases))
    gold = None
    for name in roles["label"]:
        column = cases.column(name, as_list(options.missing))
        gold = answers_of(column, cases.source_of(name).sheet, options)
    seen = options.classes or ([] if gold is None else gold.answers_given())
    ballots = read_ballots(cases.ballots, layout, experts, options, seen)

    coding, labels = _classes_and_labels(gold, len(cases), ballots, options)
    tally = read_votes(ballots, coding, cases.ids, options)
    if routed is not None:
        tally = with_answers(tally, routed, cases, coding, options)
    is_lone_check = len(tally.experts) == 1 and gold is not None
    if options.need_labels and tally.votes.most_per_case == 1 and not is_lone_check:
        sheet.note(f"{ALONE}. If they did see the same cases, their ids differ: check --id.")
    classifier, spoken_of = _classifier(cases, names := roles["classifier_column"], coding, options)
    groups = [
        cases.column(name, as_list(options.missing), blank_only=True) for name in roles["group"]
    ]
    text = [cases.column(name, blank_only=True).column().tolist() for name in roles["text"]]
    weights = [read_weights(cases.column(name), options) for name in roles["weight"]]
    chances = next(
        (read_chances(cases.column(name), options) for name in roles["gold_chance"]),
        options.gold_chance,
    )
    units = [read_units(cases.column(name)) for name in roles["keep_together"]]
    used = roles.columns | {"id": as_list(id_column), "features": []}
    return Table(
        ids=cases.ids.to_numpy(zero_copy_only=False),
        **tally._asdict(),
        anonymous=[name for name in tally.experts if UNKNOWN.fullmatch(name)],
        labels=labels,
        gold_chance=None if labels is None else as_chances(chances, labels >= 0),
        classes=coding.names,
        positive_known=coding.positive_known,
        groups=read_groups(groups) if groups else None,
        text=text[0] if text else None,
        features=_features(cases, roles["features"], options),
        classifier=classifier,
        weights=weights[0] if weights else None,
        units=units[0] if units else None,
        times=next((read_times(cases, name) for name in roles["time"]), None),
        columns={role: ", ".join(names) for role, names in used.items() if names},
        reading=_reading(options, layout, coding, ballots.cells, names, spoken_of),
        notes=notes,
    )


def _classifier(
    cases: CaseIndex, names: list[str], coding: Classes, options: Options
) -> tuple[Floats | None, dict[str, str]]:
    if not names:
        return None, {}
    stated = options.classifier_classes
    unrecorded = not (options.need_labels or stated)
    stated = as_format_1_read(names, coding) if unrecorded else stated
    parts = (part for name in names for part in cases.source_of(name).sheet.parts(name) or [name])
    columns = list(map(cases.column, dict.fromkeys(parts)))
    return read_classifier(columns, coding, stated, in_order=unrecorded)


def _classes_and_labels(
    gold: Cells | None, n_cases: int, ballots: VoteCells, options: Options
) -> tuple[Classes, np.ndarray | None]:
    # Gold with more than two numbers is on the votes' own scale, and is cut with them.
    numbers = () if gold is None else np.unique(gold.numbers[~np.isnan(gold.numbers)])
    rated = options.cut is not None and len(numbers) > 2
    coding, source = find_classes(None if rated else gold, ballots, options), ballots.cells.source
    if not options.reads_gold:
        return coding, None
    labels = np.full(n_cases, -1)
    if gold is not None:
        codes = decode_ratings(gold, coding, options) if rated else coding.decode(gold, soft=False)
        labels = np.nan_to_num(codes, nan=-1).astype(int)[gold.codes[0]]
    unseen = np.flatnonzero(np.bincount(labels + 1, minlength=len(coding.names) + 1)[1:] == 0)
    if unseen.size and len(coding.names) > 2 and options.classes is None:
        names = listed((coding.names[code] for code in unseen), 12)
        source.note(f"took {names} as classes, from the votes alone.")
    if gold is None:
        source.note("there are no true labels; --label or --truth would name them.")
    elif unlabelled := np.count_nonzero(labels < 0):
        gold.source.note(
            f"column {quoted(gold.names[0])} has no true label for {unlabelled:,} of "
            f"{counted(labels.size, 'case')}."
        )
    return coding, labels


def _features(cases: CaseIndex, names: list[str], options: Options) -> pd.DataFrame | None:
    as_text = set()
    for pattern in as_list(None if options.categorical is None else list(options.categorical)):
        if not (matched := matching(pattern, names)) and options.need_labels:
            raise ValueError(f"--categorical {quoted(pattern)} matches none of --features")
        as_text.update(matched)
    features = {}
    for name in names:
        if name in as_text or (found := cases.vectors(name)) is None:
            column = cases.column(name, as_list(options.missing))
            found = read_feature(column, name in as_text, options)
        features[name] = found
    return pd.DataFrame(features) if features else None


def _reading(
    options: Options,
    layout: Layout,
    coding: Classes,
    votes: Cells,
    classifier: list[str],
    spoken_of: dict[str, str],
) -> dict[str, Any]:
    usual = {
        "id": options.id_column and layout.task,
        "worker": layout.worker,
        "vote": layout.vote,
        "decimal": options.decimal,
    }
    reading = {
        "positive_known": coding.positive_known,
        "minus_one": bool(says_no_with_minus_one(votes, coding)),
        "missing": as_list(options.missing),
        "ratings": options.ratings and list(map(float, options.ratings)),
        "cut": None if options.cut is None else float(options.cut),
        "classifier_column": classifier,
        "classifier_classes": spoken_of,
        "by_class": list(layout.by_class),
        "id_parts": list(options.id_parts),
        "option": options.option,
        "usual": {role: name for role, name in usual.items() if name},
    }
    return {name: value for name, value in reading.items() if value not in (None, [], {})}
