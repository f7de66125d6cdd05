"""Cross-validate the model on a table, beside the simple rules."""

from argparse import ArgumentParser, Namespace
from typing import Any

from .model_options import add_model_options, learner_options, policy_from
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
    from ..learning.model import Cases
    from . import figures

    check_figure(arguments)
    policy, table = policy_from(arguments), table_from(arguments)
    cases, folds, repeats = Cases.of(table), arguments.folds, arguments.repeats
    notes = [*table.notes, *copied_labels(cases)]
    note(*notes)
    with progress("evaluate", folds * repeats, "folds") as bar:
        report = evaluate(
            cases, policy, folds, repeats, on_fold=bar.update, **learner_options(arguments)
        )
    if arguments.json:
        show_json(
            report | {"positive": table.classes[1], "notes": notes, "figure": arguments.figure}
        )
    else:
        say(
            f"{len(cases):,} cases, {len(cases.experts):,} experts, {cases.votes.n_votes:,} votes; "
            f"positive class: {table.classes[1]}"
        )
        say(f"{repeats} x {folds} folds; in brackets, the standard deviation between folds")
        methods = report["methods"]
        _show("all cases", methods)
        for group in methods["pgdefer"]["groups"]:
            _show(
                f"{table.columns['group']} = {group}",
                {m: s["groups"][group] for m, s in methods.items()},
            )
    figures.save(figures.accuracy_by_budget(report), arguments.figure)
    if not arguments.json:
        say()
        say(f"Saved {arguments.figure}")


def _show(title: str, summaries: dict[str, Any]) -> None:
    rates = ("accuracy", "false_positive_rate", "false_negative_rate")
    rows = [
        (
            name,
            *(with_spread(s, rate) for rate in rates),
            f"{s['false_positives']:.0f}",
            f"{s['false_negatives']:.0f}",
        )
        for name, s in summaries.items()
    ]
    say()
    show_table(
        (
            f"{title} ({summaries['pgdefer']['cases']:,})",
            "accuracy",
            "FP rate",
            "FN rate",
            "FP",
            "FN",
        ),
        rows,
    )
