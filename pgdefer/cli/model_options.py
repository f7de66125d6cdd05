"""The options that say which model to fit, shared by ``fit`` and ``evaluate``."""

from argparse import ArgumentParser, Namespace
from typing import Any

from ..fairness.minimax import FAIRNESS
from ..learning.weighing import Policy


def add_model_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add("--fairness", choices=FAIRNESS, help="across the groups of --group")
    add("--budget", type=int, metavar="N", help="fit the weights for N experts per case")
    add(
        "--cost",
        type=float,
        metavar="C",
        help="the log-loss charged per unit of an expert's weight",
    )
    add(
        "--dropout",
        type=float,
        default=0.0,
        metavar="P",
        help="the share of votes hidden in training",
    )
    add(
        "--gate",
        choices=("group", "learnt"),
        help="weights by predicted group, or by learnt regions",
    )
    add(
        "--regions",
        type=int,
        metavar="K",
        help="of the learnt gate (default: one per expert, up to 12)",
    )
    add("--joint", action="store_true", help="train the classifier together with the deferrer")
    add("--seed", type=int, default=0, help="default: 0")


def policy_from(arguments: Namespace) -> Policy:
    if arguments.fairness and not arguments.group:
        raise ValueError("--fairness needs --group")
    if arguments.regions is not None and arguments.gate != "learnt":
        raise ValueError("--regions needs --gate learnt")
    if not 0 <= arguments.seed < 2**32:
        raise ValueError(f"--seed must be from 0 to {2**32 - 1}")
    return Policy(arguments.fairness, arguments.budget, arguments.cost, arguments.dropout)


def learner_options(arguments: Namespace) -> dict[str, Any]:
    return {
        "gate": arguments.gate,
        "n_regions": arguments.regions,
        "joint": arguments.joint,
        "seed": arguments.seed,
    }
