"""Combine the votes that came back into a decision for each case."""

from argparse import ArgumentParser, Namespace

import numpy as np

from ..core import checks
from .new_cases import add_common_arguments, deliver, model_and_table, strangers


def add_arguments(parser: ArgumentParser) -> None:
    add_common_arguments(parser)
    parser.add_argument(
        "--threshold", type=float, default=0.5, metavar="P",
        help="flag a case whose probability is above this (default: 0.5)",
    )  # fmt: skip


def run(arguments: Namespace) -> None:
    import pandas as pd

    threshold = checks.as_number(arguments.threshold, "--threshold", high=1)
    model, table = model_and_table(arguments)
    weighing, counts = model.weighing, table.votes.per_case
    if weighing.classifier_weights is None and not table.experts:
        raise ValueError(
            f"{arguments.file} has no column of any expert whom the model knows, and the model has "
            "no classifier: name the columns of votes with --experts"
        )
    probabilities = model.probabilities(table)
    notes = [*table.notes, *strangers(table.experts, model)]
    if model.classes != ["0", "1"]:
        notes.append(f"probability is that of {model.classes[1]!r}.")
    if silent := int(np.count_nonzero(counts == 0)):
        fallback = "base rate" if weighing.classifier_weights is None else "classifier"
        notes.append(f"{silent} case(s) have no vote, and are decided by the {fallback}.")
    if weighing.budget is not None and (over := int(np.count_nonzero(counts > weighing.budget))):
        notes.append(
            f"{over} case(s) have more votes than the budget; the best {weighing.budget} count."
        )
    decisions = np.array(model.classes, object)[(probabilities > threshold).astype(int)]
    frame = pd.DataFrame(
        {"task": table.ids, "decision": decisions, "probability": probabilities, "votes": counts}
    )
    deliver(frame, "decisions", notes, arguments, positive=model.classes[1])
