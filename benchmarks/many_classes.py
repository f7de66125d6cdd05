"""Memory follows the votes: a small file of 300 classes and 250 workers, through the commands."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .harness import Run, fresh_python, table
from .suite import SEED

_CASES, _CLASSES, _WORKERS, _VOTES_PER_CASE = 2400, 300, 250, 3
_COMMAND = """
import sys
from benchmarks.harness import peak_megabytes
from pgdefer.cli import main
assert not main(sys.argv[1:])
print(peak_megabytes())
"""


def measure(run: Run) -> dict[str, Any]:
    peaks, sizes = {}, []
    with tempfile.TemporaryDirectory() as name:
        votes, truth, new, model, output, figure = (
            Path(name, file)
            for file in ("votes.csv", "truth.csv", "new.csv", "model.json", "out.csv", "figure.png")
        )
        _write(votes, truth, new, _CASES if run.full else 100)
        for kind, gold in [("no gold", []), ("gold", ["--truth", truth])][: 1 + run.full]:
            commands = [
                ["fit", votes, *gold, "-o", model],
                ["predict", model, truth, "--answers", votes, "-o", output.with_stem("decided")],
                ["route", model, new, "--total", "100", "-o", output],
                ["evaluate", votes, *gold, "--figure", figure],
            ]
            for command in commands[: 3 + run.full]:
                peaks[f"{command[0]}, {kind}"] = float(fresh_python(_COMMAND, *command).split()[-1])
            sizes.append(model.stat().st_size / 1e6)
    table("300 classes", ["command", "peak MB"], [[c, f"{mb:.0f}"] for c, mb in peaks.items()])
    run.target(f"300 classes in 1 GB: {max(peaks.values()):.0f} MB", max(peaks.values()) < 1000)
    run.target(f"their model is under 20 MB: {max(sizes):.1f} MB", max(sizes) < 20)
    return {"megabytes": peaks, "model": max(sizes)}


def _write(votes: Path, truth: Path, new: Path, n_new: int) -> None:
    rng, labels = np.random.default_rng(SEED), np.arange(_CASES) % _CLASSES
    task = np.arange(_CASES).repeat(_VOTES_PER_CASE)
    worker = rng.random((_CASES, _WORKERS)).argsort(axis=1)[:, :_VOTES_PER_CASE].ravel()
    said = np.where(
        rng.random(task.size) < 0.8, labels[task], rng.integers(_CLASSES, size=task.size)
    )
    pd.DataFrame({"task": task, "worker": worker, "label": said}).to_csv(votes, index=False)
    gold = pd.DataFrame({"task": range(_CASES), "label": labels})
    gold.to_csv(truth, index=False)
    gold[["task"]][:n_new].to_csv(new, index=False)
