"""`read_table` beside `pandas.read_csv`, which only parses: it checks, joins and merges nothing."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pgdefer.tables import read_table

from .harness import Run, duration, isolated, race, table
from .suite import SEED

TARGET = 3
PER_TASK, WORKERS, COLUMNS = 10, 5000, 100


def measure(run: Run) -> dict[str, Any]:
    n_votes, found = 10**7 if run.full else 10**6, {}
    with tempfile.TemporaryDirectory() as folder:
        # Written in a child, so that Arrow's threads have not started when the races are forked.
        written = isolated(lambda: list(tables(Path(folder), n_votes)), 600)
        for name, path, options in written:
            entrants = {
                "pgdefer": partial(read_table, path, **options),
                "pandas": partial(pd.read_csv, path),
            }
            found[name] = isolated(partial(race, entrants, 3 if run.full else 1), 600)
    ratios = {name: times["pgdefer"] / times["pandas"] for name, times in found.items()}
    rows = [[name, *map(duration, found[name].values()), f"{r:.1f}x"] for name, r in ratios.items()]
    table(f"Reading {n_votes:,} votes", ["table", "read_table", "pandas.read_csv", "ratio"], rows)
    if run.full:
        worst = max(ratio for name, ratio in ratios.items() if name.startswith("long"))
        run.target(
            f"a long table is read within {TARGET}x of pandas ({worst:.1f}x)", worst <= TARGET
        )
    return found


def tables(folder: Path, n_votes: int) -> Iterator[tuple[str, Path, dict[str, Any]]]:
    """Each table's description, its file, and the options that read it. A few pairs repeat."""

    def write(name: str, **columns: Any) -> Path:
        plain = pyarrow.csv.WriteOptions(quoting_style="none")
        pyarrow.csv.write_csv(pa.table(columns), folder / name, plain)
        return folder / name

    def named(prefix: str, numbers: np.ndarray) -> pa.Array:
        return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")

    rng = np.random.default_rng(SEED)
    tasks = np.arange(n_votes // PER_TASK)
    gold = rng.integers(2, size=tasks.size)
    task, worker = tasks.repeat(PER_TASK), rng.integers(WORKERS, size=n_votes)
    vote = gold[task] ^ (rng.random(n_votes) < 0.2)
    truth = {"truth": write("truth.csv", task=tasks, label=gold)}
    yield "long, numbers, by task", write("a.csv", task=task, worker=worker, label=vote), truth
    order = rng.permutation(n_votes)
    task, worker, vote = task[order], worker[order], vote[order]
    yield "long, numbers, shuffled", write("b.csv", task=task, worker=worker, label=vote), truth
    words = pa.array(["no", "yes"])
    path = write(
        "c.csv",
        task=named("task-", task),
        worker=named("W", worker),
        vote=words.take(vote),
        label=words.take(gold[task]),
    )
    yield "long, names, shuffled, with its gold", path, {}
    columns = {f"E{j}": column for j, column in enumerate(vote.reshape(COLUMNS, -1))}
    yield "wide", write("d.csv", label=gold[: n_votes // COLUMNS], **columns), {"experts": "E*"}
