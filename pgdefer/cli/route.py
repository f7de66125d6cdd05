"""Say whom to ask about which case: only where an answer is worth its cost."""

import os
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace

import numpy as np

from ..evaluation.findings import money
from .new_cases import Batch, add_common_arguments
from .routing_options import add_routing_options, limits_from, staff_from
from .terminal import say, show_table

_EXPERTS_SHOWN = 20


def add_arguments(parser: ArgumentParser) -> None:
    add_common_arguments(parser)
    add_routing_options(parser)
    add = parser.add_argument
    add(
        "--budget", type=int, metavar="N", help="the most questions per case (default: the model's)"
    )
    add(
        "--trials",
        type=int,
        default=0,
        metavar="N",
        help="ask each expert enough to have N votes on record",
    )


def run(arguments: Namespace) -> None:
    import pandas as pd

    from ..operations.following import next_questions
    from ..tables import has_answers

    if arguments.output and os.path.isfile(arguments.output) and has_answers(arguments.output):
        raise ValueError(
            f"{arguments.output} holds more than questions, perhaps answers, and would be lost: "
            "write this round to another file, and pass earlier ones to --answers"
        )
    batch = Batch.read(arguments, with_votes=bool(arguments.experts))
    model, cases = batch.model, batch.cases
    staff = staff_from(arguments, model.experts, batch.ids, batch.notes)
    plan = next_questions(model, cases, staff, limits_from(arguments), batch.unanswered)
    batch.note_strangers(staff.experts)

    asked, names = plan.committee, np.array(staff.experts, object)
    load = asked.load[: names.size]
    busy = {names[j]: int(load[j]) for j in np.argsort(-load, kind="stable") if load[j]}
    questions = pd.DataFrame(
        {
            "task": batch.ids[asked.case],
            "worker": names[asked.expert],
            "value": plan.values.round(6),
        }
    )
    value = float(plan.values.sum())
    batch.deliver(
        questions,
        "questions",
        arguments,
        load=busy,
        value=value,
        bill=plan.bill,
        unclaimed=plan.unclaimed,
    )
    if arguments.json:
        return
    stream = sys.stdout if arguments.output else sys.stderr
    if not busy:
        say("No question is worth asking within these limits: run predict.", stream)
        return
    if model.policy is not None:
        staff = replace(staff, costs=model.policy.costs_of(staff.experts))
    header, rows = ["expert", "cases"], [[*row] for row in list(busy.items())[:_EXPERTS_SHOWN]]
    if staff.costs is not None:
        fees = dict(zip(staff.experts, staff.costs, strict=True))
        header, rows = [*header, "cost"], [[name, n, money(n * fees[name])] for name, n in rows]
    show_table(header, rows, stream)
    if len(busy) > _EXPERTS_SHOWN:
        say(f"... and {len(busy) - _EXPERTS_SHOWN:,} more", stream)
    say(
        f"{len(questions):,} question(s) on {np.count_nonzero(asked.sizes):,} of {len(cases):,} "
        f"cases, worth {value:,.2f} errors"
        + f"; no other choice gains more than {plan.unclaimed:,.2f}"
        * (model.policy is None),
        stream,
    )
    if staff.costs is not None:
        say(f"The bill is {money(plan.bill)}.", stream)
