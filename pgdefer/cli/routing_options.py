"""The options that limit the questions, shared by ``route`` and ``evaluate``."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from ..model.routing import Limits, Staff


def add_routing_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the questions").add_argument
    add("--total", type=int, metavar="N", help="the most questions for the whole table")
    add("--spend", type=float, metavar="MONEY", help="the most that they may cost, by the roster")
    add(
        "--rounds",
        type=int,
        metavar="N",
        help="the rounds of questions to go, so that dear ones wait for cheap answers",
    )
    add(
        "--price",
        type=float,
        metavar="P",
        help="ask only where an answer is expected to save this many errors per unit of its cost",
    )
    add("--roster", metavar="FILE", help="worker[,capacity][,cost]: who is on duty")
    add("--available", metavar="FILE", help="task,worker: who can be asked about which case")
    add("--capacity", type=int, metavar="N", help="the most cases for any one expert")


def limits_from(arguments: Namespace) -> "Limits":
    from ..model.routing import Limits

    trials = getattr(arguments, "trials", 0)
    return Limits(
        total=arguments.total,
        spend=arguments.spend,
        rounds=arguments.rounds,
        budget=arguments.budget,
        price=arguments.price,
        trials=trials,
    )


def staff_from(arguments: Namespace, experts: list[str], ids: Any, notes: list[str]) -> "Staff":
    """The experts on duty, who can take which case, and their capacities and costs."""
    from ..committees import Committee
    from ..model.routing import Staff
    from ..tables import read_availability, read_roster

    capacity: Any
    names, capacity, costs = experts, np.inf, None
    if arguments.roster:
        roster = read_roster(
            arguments.roster, experts, decimal=arguments.decimal, encoding=arguments.encoding
        )
        names, costs = roster.experts, roster.cost
        capacity = np.inf if roster.capacity is None else roster.capacity
        notes += roster.notes
    available: Any = len(ids)
    if arguments.available:
        case, expert, listed, more = read_availability(
            arguments.available, ids, names, encoding=arguments.encoding
        )
        notes += more
        names = names if arguments.roster else listed
        on_duty = expert < len(names)
        if not on_duty.all():
            notes.append(
                f"{len(listed) - len(names)} available worker(s) are not on the roster, "
                f"and are not asked."
            )
        available = Committee(case[on_duty], expert[on_duty], (len(ids), len(names)))
    if arguments.capacity is not None:
        capacity = np.minimum(capacity, arguments.capacity)
    return Staff(experts=names, available=available, capacity=capacity, costs=costs)
