"""Cross-validate the model on a table, beside the simple rules."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.progress import progress
from .model_options import add_model_options, check_model_options, settings_from
from .outputs import check_figure, check_report
from .routing_options import add_routing_options, limits_from, staff_from
from .table_options import add_table_options, table_from
from .terminal import note, say, show_json

if TYPE_CHECKING:
    from ..operations.replay import Deployment


def add_arguments(parser: ArgumentParser) -> None:
    add_table_options(parser)
    add_model_options(parser)
    add_routing_options(parser)
    add = parser.add_argument
    add("--folds", type=int, default=5, help="default: 5")
    add("--repeats", type=int, default=1, help="default: 1")
    add("--figure", default="pgdefer-evaluate.png", metavar="FILE", help="default: %(default)s")
    add("--report", metavar="FILE", help="also write one page of HTML to read, print or send")


def run(arguments: Namespace) -> None:
    from .warm_up import compiling_ahead

    with compiling_ahead():
        _evaluate(arguments)


def _evaluate(arguments: Namespace) -> None:
    from ..evaluation.assessment import evaluate
    from ..evaluation.cross_validation import copied_labels
    from ..model.cases import Cases
    from . import figures
    from .report import charts, privacy, spend, terminal, write_report

    check_figure(arguments)
    check_report(arguments, besides=arguments.figure)
    check_model_options(arguments)
    table = table_from(arguments)
    cases, folds, repeats = Cases.of(table), arguments.folds, arguments.repeats
    on_files, on_labels = list(table.notes), copied_labels(cases)
    deployment = _deployment(arguments, table, on_files)
    note(*on_files, *on_labels)
    with progress("evaluate", folds * repeats, "folds") as bar:
        result = evaluate(
            cases,
            *settings_from(arguments, table),
            folds,
            repeats,
            bar.update,
            deployment=deployment,
            has_positive=len(table.classes) == 2 and table.positive_known,
            trade_off=bool(arguments.report),
        )
    note(*result["notes"])
    notes = on_labels + result["notes"]
    result |= {"notes": on_files + notes, "group_column": table.columns.get("group")}
    if not arguments.json:
        terminal.show(result)
    draw = spend.figure if "spend" in result else charts.questions
    figures.save(draw(result), arguments.figure)
    if arguments.report:
        inputs = [arguments.file, *arguments.more_files, arguments.truth]
        inputs += [arguments.roster, arguments.available]
        shown = result | {"notes": privacy.withheld(on_files) + notes}
        write_report(shown, arguments.report, arguments.argv, filter(None, inputs))
    if arguments.json:
        show_json(result | {"figure": arguments.figure, "report": arguments.report})
    else:
        say()
        say(f"Saved {' and '.join(filter(None, [arguments.figure, arguments.report]))}")


def _deployment(arguments: Namespace, table: Any, notes: list[str]) -> "Deployment":
    """The limits, by the table's own experts. Whoever is off duty has no capacity."""
    from ..committees import Committee
    from ..operations.replay import Deployment

    if min(arguments.total or 0, arguments.capacity or 0) < 0:
        raise ValueError("--total and --capacity cannot be negative")
    capacity = costs = available = None
    if arguments.roster or arguments.available or arguments.capacity is not None:
        staff = staff_from(arguments, table.experts, table.ids, notes)
        seat = {name: place for place, name in enumerate(staff.experts)}
        seats = np.array([seat.get(name, len(seat)) for name in table.experts], np.intp)
        capacity = np.append(np.broadcast_to(staff.capacity, len(seat)), 0.0)[seats]
        costs = None if staff.costs is None else np.append(staff.costs, 1.0)[seats]
        if arguments.available:
            cast, width = Committee.of(table.votes, seats.size), len(seat) + 1
            allowed = staff.available.case * width + staff.available.expert
            cast = cast.subset(np.isin(cast.case * width + seats[cast.expert], allowed))
            available = cast.restrict(table.votes)
    return Deployment(limits_from(arguments), capacity, costs, available)
