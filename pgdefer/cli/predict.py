"""Combine the votes that came back into a decision for each case."""

from argparse import ArgumentParser, Namespace

import numpy as np

from ..core import checks
from .new_cases import Batch, add_common_arguments
from .outputs import check_table_output


def add_arguments(parser: ArgumentParser) -> None:
    add_common_arguments(parser)
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="P",
        help="flag a case whose probability is above this (default: by the model's error costs)",
    )
    parser.add_argument(
        "--explain", metavar="FILE", help="also write what each vote and the classifier contributed"
    )


def run(arguments: Namespace) -> None:
    import pandas as pd

    from ..operations.following import outcome
    from ..tables import write_table

    check_table_output(arguments.explain, arguments, besides=arguments.output)
    batch = Batch.read(arguments)
    model, cases = batch.model, batch.model.read(batch.cases)
    if model.scorer.classifier is None and not cases.experts and not arguments.answers:
        raise ValueError(
            f"{arguments.file} has no column of any expert whom the model knows, and the model has "
            "no classifier: name the columns of votes with --experts"
        )
    decisions, probabilities, handed_on = outcome(model, cases)
    if arguments.threshold is not None:
        decisions = _flagged(batch, probabilities, arguments.threshold)

    batch.note_strangers(cases.experts)
    batch.notes.extend(model.unbounded(cases))
    binary, counts = len(model.classes) == 2, cases.votes.per_case
    batch.notes.append(
        f"probability is that of {repr(model.classes[1]) if binary else 'the decision'}."
    )
    if silent := int(np.count_nonzero(counts == 0)):
        fallback = "history" if model.scorer.classifier is None else "classifier"
        batch.notes.append(f"{silent:,} case(s) have no vote, and are decided by the {fallback}.")
    if handed_on.any():
        batch.notes.append(f"{handed_on.sum():,} case(s) go for gold, and have no decision.")
    names = np.array([*model.classes, None], object)
    columns = {
        "task": batch.ids,
        "decision": pd.Series(names[np.where(handed_on, -1, decisions)], dtype=object),
        "probability": probabilities[np.arange(len(cases)), 1 if binary else decisions],
        "votes": counts,
    }
    columns |= {f"p_{name}": probabilities[:, c] for c, name in enumerate(model.classes)}
    if arguments.explain:
        reasons = model.explain(cases, decisions).rename(
            columns={"case": "task", "expert": "worker"}
        )
        write_table(reasons.assign(task=batch.ids[reasons.task]), arguments.explain)
    batch.deliver(pd.DataFrame(columns), "decisions", arguments)


def _flagged(batch: Batch, probabilities: np.ndarray, threshold: float) -> np.ndarray:
    classes = batch.model.classes
    if batch.model.policy is not None:
        raise ValueError(
            "--threshold would break the model's promise: set that aside with --no-promise"
        )
    if batch.model.rule is not None:
        raise ValueError(
            "--threshold would undo the model's --max-gap: fit with --miss-cost instead"
        )
    if len(classes) > 2:
        raise ValueError("--threshold is for two classes: fit with --miss-cost CLASS=N instead")
    if not batch.model.positive_known:
        raise ValueError(
            f"--threshold needs to know whether {classes[0]!r} or {classes[1]!r} is flagged: fit "
            "again with --positive"
        )
    return (probabilities[:, 1] > checks.as_number(threshold, "--threshold", high=1)).astype(
        np.intp
    )
