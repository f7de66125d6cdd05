"""From files to a sheet with every column that the options name, nested or not."""

from dataclasses import replace

from ...core.files import FilePath
from ..formats import Hints
from ..options import Options, as_list
from .form import Layout
from .keys import with_joint_id
from .lists import lists_votes, split_votes, spread_probabilities
from .paths import Wanted, follow_paths
from .rejected import status_paths
from .sheet import Page, Sheet, read_sheet


def open_votes(paths: list[FilePath], options: Options, notes: list[str], hints: Hints) -> Sheet:
    sheet = read_sheet(paths, options.vote_columns, notes, hints)
    return replace(sheet, pages=[_opened(page, options, notes, True) for page in sheet.pages])


def open_truth(path: FilePath, options: Options, notes: list[str]) -> Sheet:
    sheet = read_sheet([path], options.case_columns, notes, options.truth_hints)
    return replace(sheet, pages=[_opened(page, options, notes, False) for page in sheet.pages])


def a_row_per_vote(
    sheet: Sheet, layout: Layout, experts: list[str], options: Options
) -> tuple[Sheet, Layout]:
    """Lists of votes as rows. A list by one worker is a multiple choice, and stays."""
    vote = layout.vote or (experts[0] if len(experts) == 1 else None)
    if vote is None or not any(lists_votes(page, layout.worker, vote) for page in sheet.pages):
        return sheet, layout
    if layout.worker is None:
        has_rows_by_worker = layout.task and len(sheet.select([layout.task]).values) < len(sheet)
        if has_rows_by_worker or options.option is not None:
            return sheet, layout
    split = split_votes(sheet, layout.worker, vote)
    if layout.worker is None and len(split) == len(sheet):
        return sheet, layout
    return split, replace(layout, vote=vote)


def _opened(page: Page, options: Options, notes: list[str], has_votes: bool) -> Page:
    usual = options.usual
    votes = (options.votes or as_list(usual.get("vote")) or ["vote", "label"]) * has_votes
    vote = next(iter(options.votes or options.by_class[:1] or votes), None) if has_votes else None
    worker = (
        options.worker or usual.get("worker") or page.find(page.grid.roles.get("worker", "worker"))
    )
    names = options.vote_columns if has_votes else options.case_columns
    ids = [*options.id_parts, *filter(None, [options.id_column, usual.get("id")])]
    status = status_paths(vote) if vote and not page.find(vote) else []
    wanted = Wanted([*names, *status], [*options.single_columns, *ids], vote, worker, ids)
    page = follow_paths(page, wanted, notes)
    experts = [*as_list(options.experts), *options.known] * has_votes
    page = spread_probabilities(page, [*votes, *experts, *as_list(options.classifier_column)])
    return with_joint_id(page, options)
