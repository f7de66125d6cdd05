"""Cross-validate the model on a table, beside the simple rules."""

from argparse import ArgumentParser, Namespace
from typing import Any

from .class_names import describe_classes, named_classes
from .model_options import add_model_options, check_model_options, settings_from
from .outputs import check_figure
from .table_options import add_table_options, table_from
from .terminal import note, progress, say, show_json, show_table, with_spread


def add_arguments(parser: ArgumentParser) -> None:
    add_table_options(parser)
    add_model_options(parser)
    parser.add_argument("--folds", type=int, default=5, help="default: 5")
    parser.add_argument("--repeats", type=int, default=1, help="default: 1")
    parser.add_argument(
        "--figure", default="pgdefer-evaluate.png", metavar="FILE", help="default: %(default)s"
    )


def run(arguments: Namespace) -> None:
    from ..evaluation.cross_validation import copied_labels, evaluate
    from ..learning.cases import Cases

    check_figure(arguments)
    check_model_options(arguments)
    table = table_from(arguments)
    cases, folds, repeats = Cases.of(table), arguments.folds, arguments.repeats
    notes = [*table.notes, *copied_labels(cases)]
    note(*notes)
    with progress("evaluate", folds * repeats, "folds") as bar:
        report = evaluate(cases, *settings_from(arguments, table), folds, repeats, bar.update)
    if arguments.json:
        show_json(report | named_classes(table) | {"notes": notes})
        return
    say(f"{len(cases):,} cases, {len(cases.experts):,} experts, {cases.votes.n_votes:,} votes")
    say(describe_classes(table))
    say(f"{repeats} x {folds} folds; in brackets, the standard deviation between folds")
    methods = report["methods"]
    _show("all cases", methods)
    for group in methods["pgdefer"]["groups"]:
        _show(group, {m: s["groups"][group] for m, s in methods.items()})


def _show(title: str, summaries: dict[str, Any]) -> None:
    names = {
        "accuracy": "accuracy",
        "false_positive_rate": "FP rate",
        "false_negative_rate": "FN rate",
    }
    rates = [rate for rate in (*names, "cost") if rate in summaries["pgdefer"]]
    rows = [(name, *(with_spread(s, rate) for rate in rates)) for name, s in summaries.items()]
    say()
    header = f"{title} ({summaries['pgdefer']['cases']:,})", *(names.get(r, r) for r in rates)
    show_table(header, rows)
