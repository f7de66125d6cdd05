"""Fit the model, and save it with the cheapest policy that keeps a promised error rate."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.checks import fold
from ..core.progress import show_progress
from .class_names import named_classes
from .fit import for_saving
from .logs import add_log_options, read_logs
from .model_options import add_model_options, check_model_options, settings_from
from .outputs import check_output
from .table_options import add_table_options
from .terminal import note, say, show_json

if TYPE_CHECKING:
    from ..model.policy import Policy
    from ..operations.promising import Promise


def add_arguments(parser: ArgumentParser) -> None:
    add_table_options(parser, logs=True)
    add_log_options(parser)
    add = parser.add_argument_group("the promise").add_argument
    add("--max-error", type=float, metavar="RATE", help="the most errors, as 0.02 for 2%%")
    for measure in "recall", "precision":
        add(
            f"--min-{measure}",
            action="append",
            metavar="[CLASS=]RATE",
            help=f"the least {measure} of this class (default: the positive one)",
        )
    add("--confidence", type=float, default=0.95, metavar="P", help="default: %(default)s")
    add("--roster", metavar="FILE", help="worker[,cost]: who can be asked (default: all, at 1)")
    add("--gold-cost", type=float, metavar="C", help="hand on doubtful cases, at this cost each")
    add("--rounds", type=int, default=6, metavar="N", help="the most rounds (default: %(default)s)")
    add(
        "--holdout",
        type=float,
        default=0.67,
        metavar="SHARE",
        help="of the sampled gold, kept from the fit to test on (default: %(default)s)",
    )
    add_model_options(parser)
    parser.add_argument(
        "-o", "--output", required=True, metavar="MODEL", help="the model file to write"
    )


def run(arguments: Namespace) -> None:
    from ..evaluation.cross_validation import copied_labels
    from ..model.file.document import save_model
    from ..operations.holdout import fit_and_promise

    check_output(arguments.output, arguments)
    check_model_options(arguments)
    table, cases = read_logs(arguments)
    notes = list(table.notes)
    terms = _terms(arguments, table, notes)
    note(*(notes := notes + copied_labels(cases)))
    with show_progress("promise"):
        made, more = fit_and_promise(
            cases, *settings_from(arguments, table), terms, arguments.holdout
        )
    if arguments.answers:
        more.append(
            "The replay could ask only for the votes that were logged. The promise is surest if "
            "every expert answers the sampled cases."
        )
    note(*more)
    save_model(for_saving(made.model, table, arguments), arguments.output)
    policy = made.model.policy
    assert policy is not None
    if not arguments.json:
        _show(made, policy, arguments.output)
        return
    show_json(
        {
            "model": arguments.output,
            **named_classes(table),
            "promise": {each.name(made.model.classes): each.bound for each in policy.targets},
            "confidence": policy.confidence,
            "price": policy.price,
            "rounds": policy.rounds,
            "held_out": made.n_gold,
            **{name: getattr(made, name) for name in ("rates", "cost", "questions", "handed_on")},
            "notes": notes + more,
        }
    )


def _terms(arguments: Namespace, table: Any, notes: list[str]) -> "Policy":
    from ..operations.promising import as_targets, draft
    from ..tables import read_roster

    costs, other_cost = dict[str, float](), None if arguments.roster else 1.0
    if arguments.roster:
        roster = read_roster(
            arguments.roster, table.experts, decimal=arguments.decimal, encoding=arguments.encoding
        )
        capacity = (
            np.full(len(roster.experts), np.inf) if roster.capacity is None else roster.capacity
        )
        if (np.isfinite(capacity) & (capacity > 0)).any():
            raise ValueError(
                f"a promise needs every question that is worth its price to be asked, so leave the "
                f"capacities out of {arguments.roster}"
            )
        prices = np.ones(capacity.size) if roster.cost is None else roster.cost
        costs = {name: prices[j] for j, name in enumerate(roster.experts) if capacity[j]}
        notes += roster.notes
    classes = list(table.classes)
    least = (_by_class(arguments, name, table) for name in ("min_recall", "min_precision"))
    targets = as_targets(classes, arguments.max_error, *least)
    more = arguments.gold_cost, arguments.confidence, arguments.rounds
    return draft(len(classes), targets, costs, other_cost, *more)


def _by_class(arguments: Namespace, name: str, table: Any) -> dict[str, float]:
    bounds, classes = {}, {fold(each): each for each in table.classes}
    for text in getattr(arguments, name) or ():
        label, _, number = text.rpartition("=")
        label = label or named_classes(table)["positive"] or ""
        try:
            bounds[classes[fold(label)]] = float(number)
        except (KeyError, ValueError):
            raise ValueError(
                f"--{name.replace('_', '-')} {text} must give one of the classes "
                f"{list(table.classes)} and a rate, as in {table.classes[-1]}=0.95"
            ) from None
    return bounds


def _show(made: "Promise", policy: "Policy", path: str) -> None:
    promised = policy.in_words(made.model.classes)
    say(f"Promised: {promised}, with {100 * policy.confidence:g}% confidence.")
    rates = ", ".join(f"{name} {rate:.2%}" for name, rate in made.rates.items())
    say(f"On {made.n_gold:,} held-out gold cases: {rates}.")
    handed = f", and {made.handed_on:.1%} of the cases go for gold" * (policy.gold_cost is not None)
    say(
        f"A case costs {made.cost:.3g}: {made.questions:.2f} questions in up to {policy.rounds} "
        f"round(s){handed}."
    )
    say(f"Saved {path}. route and predict follow its policy.")
