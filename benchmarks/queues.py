"""What a team calls to run a queue, in the library and as commands, at a size and ten times it."""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import pgdefer

from .harness import Run, duration, seconds, table
from .suite import SEED


def measure(run: Run) -> dict[str, Any]:
    sizes, found = (5000, 50_000) if run.full else (1000, 10_000), dict[str, list[float]]()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for n in sizes:
            for name, call in _calls(n, Path(folder)).items():
                if name not in found:
                    call()  # Anything that is compiled is compiled here.
                found.setdefault(name, []).append(seconds(call))
    rows = [[name, *map(duration, own), f"{own[1] / own[0]:.1f}"] for name, own in found.items()]
    table("Running a queue", ["call", *(f"{n:,} cases" for n in sizes), "ratio"], rows)
    worst = max(large / small for small, large in found.values())
    run.target(f"ten times the cases take at most 15 times as long: {worst:.1f}", worst <= 15)
    return found


def _calls(n: int, folder: Path) -> dict[str, Callable[[], Any]]:
    queue, lot = (
        pgdefer.simulate.review_queue(n, rng=SEED),
        np.random.default_rng(SEED + 2).random(n),
    )
    new = pgdefer.simulate.review_queue(n, rng=SEED + 1)
    x, costs, estimator = queue.table, queue.costs, partial(pgdefer.DeferralClassifier, "p_*")
    sampled = np.where(lot < 0.3, queue.labels, np.nan)
    appeals = np.where(lot < np.where(x.judge_1 != queue.labels, 0.5, 0.02), queue.labels, np.nan)
    model = estimator().fit(x, sampled, gold_chance="random")
    model.monitor(x[:200])  # The first call works out the baseline, which belongs to the fit.
    checked = np.where(lot < 0.05, new.labels, np.nan)

    def command(line: str) -> Callable[[], Any]:
        words = [sys.executable, "-m", "pgdefer", *line.split()]
        return partial(subprocess.run, words, cwd=folder, capture_output=True, check=True)

    x.assign(label=sampled).to_csv(folder / "export.csv", index_label="id")
    new.table.to_csv(folder / "new.csv", index_label="id")
    (folder / "roster.csv").write_text(
        "worker,cost\n" + "".join(f"{k},{v}\n" for k, v in costs.items())
    )
    records = x[list(costs)].to_dict("records")
    answers = [[{"who": who, "said": int(said)} for who, said in own.items()] for own in records]
    x[[]].assign(id=x.index, answers=answers).to_json(
        folder / "nested.jsonl", orient="records", lines=True
    )
    export = (
        "export.csv --experts person* --experts judge* --classifier-column p_* --gold-chance random"
    )
    return {
        "fit, sampled gold": partial(estimator().fit, x, sampled, gold_chance="random"),
        "fit, appeals": partial(estimator().fit, x, appeals),
        "route, rounds and a spend": partial(model.route, x, costs=costs, spend=n / 50, rounds=4),
        "promise": partial(model.promise, new.table, new.labels, max_error=0.02, costs=costs),
        "sample": partial(model.sample, new.table, 200, rng=0),
        "monitor": partial(model.monitor, new.table, checked, gold_chance="random"),
        "pgdefer fit, nested": command(
            "fit nested.jsonl --id id --worker answers.who --vote answers.said -o n.json"
        ),
        "pgdefer promise": command(
            f"promise {export} --roster roster.csv --max-error 0.03 --gold-cost 10 -o m.json"
        ),
        "pgdefer sample": command(f"sample m.json new.csv --size 200 -o sample-{n}.csv"),
        "pgdefer monitor": command("monitor m.json new.csv"),
    }
