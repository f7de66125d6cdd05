"""Say which cases to send for gold, so that a few labels measure the queue well."""

import os
import sys
from argparse import ArgumentParser, Namespace

from .new_cases import Batch, add_common_arguments
from .terminal import say


def add_arguments(parser: ArgumentParser) -> None:
    add_common_arguments(parser)
    add = parser.add_argument
    add("--size", type=int, required=True, metavar="N", help="the number of cases to draw")
    add("--seed", type=int, default=0, help="default: 0")


def run(arguments: Namespace) -> None:
    import pandas as pd

    from ..core import checks
    from ..operations.following import outcome
    from ..operations.sampling import draw
    from ..tables import has_answers
    from ..tables.gold import CHANCE, LABEL, TASK

    path = arguments.output
    if path and os.path.isfile(path) and has_answers(path, (TASK, CHANCE)):
        raise ValueError(f"{path} holds more than a sample, perhaps labels, and would be lost")
    batch = Batch.read(arguments)
    seed = checks.as_count(arguments.seed, "--seed")
    rows, chances = draw(outcome(batch.model, batch.cases), arguments.size, seed)
    batch.note_strangers(batch.cases.experts)
    batch.deliver(
        pd.DataFrame({TASK: batch.ids[rows], CHANCE: chances, LABEL: None}), "sample", arguments
    )
    if not arguments.json:
        more = rows.size - arguments.size
        say(
            f"{rows.size:,} of {len(batch.cases):,} cases"
            + f", with the {more:,} that the policy hands on" * (more > 0)
            + ". Fill in every label, and give the file to --gold.",
            sys.stdout if path else sys.stderr,
        )
