"""Which columns the options name, in the truth or in the votes' own table."""

from dataclasses import dataclass, field

from ..cells.nested import bare
from ..cells.spelling import counted, find_names, listed, matching, quoted
from ..labels.chances import WORDS
from ..labels.column_names import alike, split_names
from ..options import Options, as_list
from .diagnostics import how_to_read, refuse_votes_as_cases
from .form import Layout
from .rejected import is_prodigy
from .sheet import Sheet

# A column with a role on the right would give the answer, or a protected attribute, away.
_MAY_NOT_BE = {
    "group": ("label",),
    "text": ("label", "group"),
    "classifier_column": ("label", "group"),
    "weight": ("label", "group"),
    "gold_chance": ("label", "group"),
    "features": ("label", "group", "id"),
}
_PATTERNS = ("features", "classifier_column")
_ONE_PER_CASE = ("text", "features", "classifier_column", "weight")


@dataclass(frozen=True)
class Roles:
    """The columns under each of `read_table`'s keywords, and under "id"."""

    columns: dict[str, list[str]] = field(default_factory=dict)

    def __getitem__(self, role: str) -> list[str]:
        return self.columns.get(role, [])

    def need(self, sheet: Sheet | None) -> bool:
        """Whether a case cannot do without its row in this table."""
        return sheet is not None and any(sheet.find(*self[role]) for role in _ONE_PER_CASE)


def _gold_chance(sheets: list[Sheet], options: Options) -> str | None:
    """The column that is named, or else one of the usual name. A word is no column."""
    name = options.gold_chance or "gold_chance"
    is_column = options.reads_gold and any(sheet.find(name) for sheet in sheets)
    return name if is_column or options.gold_chance not in (None, *WORDS) else None


def find_roles(ballots: Sheet, layout: Layout, truth: Sheet | None, options: Options) -> Roles:
    sheets = [ballots] if truth is None else [truth, ballots]
    roles = Roles({"label": _label(ballots, layout, truth, options)})
    asked = {
        "group": options.group,
        "text": options.text,
        "classifier_column": options.classifier_column,
        "weight": options.weight,
        "gold_chance": _gold_chance(sheets, options),
        "keep_together": options.keep_together,
        "time": options.time,
        "features": options.features,
    }
    for role, wanted in asked.items():
        option, names = "--" + role.replace("_", "-"), []
        for name in as_list(wanted):
            if role in _PATTERNS:
                sheet = next(
                    (s for s in sheets if s.find(name) or matching(name, s.names)), sheets[0]
                )
                found = sheet.match([name], option)
            else:
                sheet = next((s for s in sheets if s.find(name)), sheets[0])
                found = [sheet.find(name) or sheet.require(name, _fix(option, layout, truth))]
            if sheet is ballots and (
                own := {layout.vote, layout.worker, *layout.by_class} & set(found)
            ):
                sheet.fail(
                    f"{option} takes in {listed(map(str, own))}, which tells of a vote, not of "
                    "its case"
                )
            names += found
        if role == "features":
            taken = [name for names in roles.columns.values() for name in names]
            is_id = layout.task and (options.id_column or layout.vote or layout.task not in taken)
            roles.columns["id"] = [layout.task] if layout.task and is_id else []
        roles.columns[role] = list(dict.fromkeys(names))
        _refuse_overlap(sheets[0], option, roles[role], roles, _MAY_NOT_BE.get(role, ()))
    return roles


def expert_columns(sheet: Sheet, layout: Layout, roles: Roles, options: Options) -> list[str]:
    """The columns of votes in a table with a row per case."""
    if patterns := as_list(options.experts):
        names = sheet.match(patterns, "--experts")
        _refuse_overlap(
            sheet, "--experts", names, roles, tuple(roles.columns.keys() - {"features"})
        )
        if both := [name for name in roles["features"] if name in names]:
            sheet.fail(f"--features takes in the votes of {listed(both)}: leave them out")
        refuse_votes_as_cases(sheet, layout.task, names, options)
        return list(dict.fromkeys(part for name in names for part in [name, *sheet.parts(name)]))
    if options.known_experts is None:
        sheet.lacks("nothing says where the votes are among", how_to_read(sheet, options))
    taken = {*options.id_parts, *(name for names in roles.columns.values() for name in names)}
    free = [name for name in sheet.names if name not in taken]
    is_known = dict(zip(free, find_names(free, options.known) >= 0, strict=True))
    for members in alike([name for name in free if not is_known[name]]):
        is_whole = len(members) == len(options.classes or ())
        if is_whole and find_names([split_names(members)[0]], options.known)[0] >= 0:
            is_known |= dict.fromkeys(members, True)
    if others := [name for name in free if not is_known[name]]:
        sheet.note(
            f"ignored {counted(len(others), 'column')} not needed here ({listed(others)}); "
            "--experts can name new experts."
        )
    names = [name for name in free if is_known[name]]
    refuse_votes_as_cases(sheet, layout.task, names, options)
    return names


def _label(ballots: Sheet, layout: Layout, truth: Sheet | None, options: Options) -> list[str]:
    if not options.reads_gold:
        return []
    fix = "check the header, or the name given to --label"
    if truth is not None:
        if options.label or not set(truth.names) & set(_others(options, truth)):
            return [truth.require(options.label or "label", fix)]
        return [name] if (name := truth.find("label")) else []
    if options.label:
        name = ballots.find(options.label) or ballots.require(options.label, fix)
        if name == layout.vote:
            ballots.fail(
                f"{quoted(name)} cannot be both the votes and the true labels: name the votes with "
                "--vote, or give --truth, a table with a row per task"
            )
        return [name]
    marked = f"ground_truth.{layout.vote}" if ballots.grids[0].roles else None
    # Prodigy's label is the one that the workers were asked about.
    name = None if is_prodigy(ballots) else ballots.find(marked, "label")
    paths = [layout.vote or "", *(name for name in as_list(options.experts) if "." in name)]
    holds_votes = any(f"{bare(path)}.".startswith(f"{name}.") for path in paths)
    return [name] if name and not holds_votes else []


def _others(options: Options, truth: Sheet) -> list[str]:
    """The columns that a truth with no labels may be there for."""
    wanted = options.text, options.features, options.classifier_column, options.group
    return [n for names in wanted for name in as_list(names) for n in matching(name, truth.names)]


def _fix(option: str, layout: Layout, truth: Sheet | None) -> str:
    elsewhere = (
        ", or give --truth, a table with a row per task" if layout.vote and truth is None else ""
    )
    return f"check the header, or the name given to {option}{elsewhere}"


def _refuse_overlap(
    sheet: Sheet, option: str, names: list[str], roles: Roles, others: tuple[str, ...]
) -> None:
    for role in sorted(others):
        for name in roles[role]:
            if name in names:
                what = role.removesuffix("_column").replace("_", "-")
                sheet.fail(
                    f"{option} takes in {quoted(name)}, which is the {what} column: change "
                    f"{option} to leave it out"
                )
