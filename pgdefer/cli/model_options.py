"""The options that say which model to fit, shared by ``fit`` and ``evaluate``."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.checks import fold
from ..fairness.minimax import FAIRNESS

if TYPE_CHECKING:
    from ..model.settings import Settings


def add_model_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add("--fairness", choices=FAIRNESS, help="across the groups of --group")
    add("--budget", type=int, metavar="N", help="the most questions per case")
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
    add(
        "--miss-cost",
        action="append",
        metavar="[CLASS=]N",
        help="missing a case of this class (default: the positive one) costs N other errors",
    )
    add(
        "--max-gap",
        action="append",
        metavar="[RATE=]G",
        help="the most by which error rates may differ across --group; RATE is fp, fn or a class",
    )
    add("--use-group", action="store_true", help="meet --max-gap by each new case's own group")
    add("--joint", action="store_true", help="train the classifier together with the deferrer")
    add("--seed", type=int, default=0, help="default: 0")


def check_model_options(arguments: Namespace) -> None:
    """The mistakes that show without reading the table."""
    learns = arguments.text or arguments.features
    if (arguments.fairness or arguments.gate == "group") and not arguments.group:
        raise ValueError(f"{'--fairness' if arguments.fairness else '--gate group'} needs --group")
    if arguments.max_gap and not arguments.group:
        raise ValueError("--max-gap needs --group")
    if arguments.use_group and not arguments.max_gap:
        raise ValueError("--use-group needs --max-gap")
    if arguments.regions is not None and arguments.gate != "learnt":
        raise ValueError("--regions needs --gate learnt")
    if not 0 <= arguments.seed < 2**32:
        raise ValueError(f"--seed must be from 0 to {2**32 - 1}")
    if (arguments.gate or arguments.joint) and not learns:
        raise ValueError("a gate or joint training needs text or features to learn from")
    served = arguments.gate or (arguments.max_gap and not arguments.use_group)
    if arguments.classifier_column and learns and (arguments.joint or not served):
        raise ValueError(
            "with a column of probabilities no classifier is trained, so text and features can "
            "serve only a gate or --max-gap: ask for one, or leave one of them out"
        )


def settings_from(arguments: Namespace, table: Any) -> tuple[np.ndarray, "Settings"]:
    """The table's classes, and the settings of the fit."""
    from ..model.learners.builtin import SoftmaxGate
    from ..model.settings import Settings

    return np.array(table.classes, object), Settings(
        gate=SoftmaxGate(arguments.regions) if arguments.gate == "learnt" else arguments.gate,
        joint=arguments.joint,
        featurize=True,
        fairness=arguments.fairness,
        budget=arguments.budget,
        costs=arguments.cost,
        dropout=arguments.dropout,
        error_costs=_miss_costs(arguments.miss_cost, table),
        max_gap=_max_gaps(arguments.max_gap, table),
        use_group=arguments.use_group,
        seed=arguments.seed,
    )


def _max_gaps(given: list[str] | None, table: Any) -> dict[str, float] | None:
    if not given:
        return None
    flags = len(table.classes) == 2 and table.positive_known
    rates = dict(zip(("fp", "fn"), table.classes, strict=True)) if flags else {}
    rates |= {fold(name): name for name in table.classes}
    bounds: dict[str, float] = {}
    for text in sorted(given, key=lambda text: "=" in text):
        name, _, number = text.rpartition("=")
        if name and fold(name) not in rates:
            raise ValueError(
                f"--max-gap {text} must name one of the classes {list(table.classes)}, or fp or "
                "fn where there are two classes and one is --positive"
            )
        if not 0 <= (bound := _number(number)) < 1:
            raise ValueError(
                f"--max-gap needs a share below 1, as 0.02 for 2 points, not {number!r}"
            )
        bounds |= dict.fromkeys([rates[fold(name)]] if name else table.classes, bound)
    return bounds


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _miss_costs(given: list[str] | None, table: Any) -> dict[str, float] | None:
    if not given:
        return None
    costs, classes = {}, {fold(name): name for name in table.classes}
    for text in given:
        name, _, number = text.rpartition("=")
        if not name and len(table.classes) == 2 and table.positive_known:
            name = table.classes[1]
        if fold(name) not in classes:
            raise ValueError(
                f"--miss-cost {text} must name one of the classes {list(table.classes)}, as in "
                f"{table.classes[-1]}={number}"
            )
        if not 0 < (cost := _number(number)) <= 1e12:
            raise ValueError(f"--miss-cost needs a number above 0, not {number!r}")
        costs[classes[fold(name)]] = cost
    return costs
