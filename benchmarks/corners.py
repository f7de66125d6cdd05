"""Jobs that are easily slow at ten times the usual size, each beside a plain one."""

import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pgdefer
from pgdefer.cli import main

from .harness import Run, duration, isolated, peak_megabytes, race, seconds, table
from .suite import SEED, simulated


def measure(run: Run) -> dict[str, Any]:
    shrink, found = 1 if run.full else 5, dict[str, dict[str, float]]()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        jobs: dict[str, Any] = {
            "minimax": partial(_minimax, 20_000 // shrink, 2000 // shrink),
            "cost path": partial(_cost_path, 100_000),
            "gate on two numbers": partial(_gate_on_numbers, 20_000 // shrink),
            "megabytes to evaluate": partial(_many_groups, folder, 40_000 // shrink),
        }
        if run.data:
            tweets = pd.read_csv(run.data / "davidson.csv")
            jobs["gate on tweets"] = partial(_gate_on_text, folder, tweets[::10])
            jobs["evaluate on tweets"] = partial(_evaluate_text, folder, tweets[::shrink])
        found = {name: isolated(job, 900) for name, job in jobs.items()}
    rows = [
        [f"{name}: {variant}", f"{value:.0f}" if "megabytes" in name else duration(value)]
        for name, variants in found.items()
        for variant, value in variants.items()
    ]
    table("Corners", ["job", "measured"], rows)
    for name, ours, plain, most in [
        ("minimax", "1,000 groups", "10 groups", 10),
        ("cost path", "12 points", "a cold solve", 12),
        ("megabytes to evaluate", "a group to 5 cases", "2 groups", 2),
        ("gate on tweets", "a learnt gate", "no gate", 5),
    ]:
        if name in found:
            ratio = found[name][ours] / found[name][plain]
            run.target(f"{name}: {ours} over {plain} is at most {most}: {ratio:.1f}", ratio <= most)
    return found


def _minimax(n: int, m: int) -> dict[str, float]:
    problem, rng = pgdefer.Problem(**simulated(n, m, votes_per_case=9)), np.random.default_rng(SEED)
    entrants: dict[str, Any] = {
        f"{count:,} groups": partial(pgdefer.solve_minimax, problem, rng.integers(count, size=n))
        for count in (10, 100, 1000)
    }
    return race(entrants, 1)


def _cost_path(n: int) -> dict[str, float]:
    problem = pgdefer.Problem(**simulated(n, 50))
    path = partial(pgdefer.cost_path, problem.replace(costs=1.0))
    entrants: dict[str, Any] = {
        "a cold solve": partial(pgdefer.solve, problem),
        "12 points": path,
        "with each sequential_cost": lambda: [point.sequential_cost for point in path()],
    }
    return race(entrants, 3)


def _gate_on_numbers(n: int) -> dict[str, float]:
    entrants: dict[str, Callable[[], Any]] = {}
    for size in n // 10, n:
        panel = pgdefer.simulate.specialists(size, 8, rng=SEED)
        assert panel.features is not None
        x = np.column_stack([panel.votes.to_matrix(), panel.features])
        for name, gate in ("no gate", None), ("a learnt gate", pgdefer.SoftmaxGate()):
            model = pgdefer.DeferralClassifier(experts=slice(8), gate=gate)
            entrants[f"{name}, {size:,} cases"] = partial(model.fit, x, panel.labels)
    return race(entrants, 1)


def _command(*arguments: Any) -> None:
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()) as errors:
        status = main(list(map(str, arguments)))
    if status:
        sys.exit(errors.getvalue())


def _with_experts(tweets: pd.DataFrame, path: Path) -> list[Any]:
    """The options that read the tweets, once 20 simulated experts have voted on them."""
    panel = pgdefer.simulate.biased_panel(
        len(tweets), labels=tweets.label, groups=tweets.aae, rng=SEED
    )
    votes = pd.DataFrame(panel.votes.to_matrix().astype(int), tweets.index).add_prefix("E")
    tweets.join(votes).to_csv(path, index=False)
    return [path, "--experts", "E*", "--text", "tweet"]


def _gate_on_text(folder: Path, tweets: pd.DataFrame) -> dict[str, float]:
    options = _with_experts(tweets, folder / "few.csv")
    fit = partial(_command, "fit", *options, "-o", folder / "model.json")
    return race({"no gate": fit, "a learnt gate": partial(fit, "--gate", "learnt")}, 1)


def _evaluate_text(folder: Path, tweets: pd.DataFrame) -> dict[str, float]:
    found = {}
    for part in tweets[::10], tweets:
        options = [*_with_experts(part, folder / "all.csv"), "--group", "aae"]
        evaluate = partial(_command, "evaluate", *options, "--figure", folder / "figure.png")
        found[f"{len(part):,} cases"] = seconds(evaluate)
    return found


def _many_groups(folder: Path, n: int) -> dict[str, float]:
    votes, labels = simulated(n, 2000, votes_per_case=5).values()
    long = pd.DataFrame(dict(zip(("task", "worker", "label"), votes.triples(), strict=True)))
    long.astype(int).to_csv(folder / "votes.csv", index=False)

    def peak(n_groups: int) -> float:
        truth = pd.DataFrame({"label": labels, "site": np.arange(n) % n_groups})
        truth.to_csv(folder / "truth.csv", index_label="task")
        options = "--truth", folder / "truth.csv", "--group", "site", "--figure", folder / "a.png"
        _command("evaluate", folder / "votes.csv", *options)
        return peak_megabytes()

    return {
        name: isolated(partial(peak, count), 600)
        for name, count in [("2 groups", 2), ("a group to 5 cases", n // 5)]
    }
