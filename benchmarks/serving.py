"""How long a user waits: for one case, for a command to start, and for the first run ever."""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.linear_model import LogisticRegression

import pgdefer

from .harness import Run, duration, race, seconds, table
from .suite import SEED

_EXAMPLE = Path(__file__).parents[1] / "docs" / "example"
_REVIEWS = _EXAMPLE / "reviews.csv", "--experts", "Expert *", "--text", "text"


def measure(run: Run) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        found = _one_case(folder) | _commands(folder) | _first_run(folder)
    rows = [
        [call, duration(ours), peer, duration(theirs)]
        for call, (ours, peer, theirs, _) in found.items()
    ]
    table("Waiting", ["call", "pgdefer", "beside", "its time"], rows)
    for call, (ours, peer, theirs, most) in found.items():
        run.target(
            f"{call} within {most:g}x of {peer}: {ours / theirs:.2f}x", ours <= most * theirs
        )
    return found


def _one_case(folder: Path) -> dict[str, Any]:
    queue = pgdefer.simulate.review_queue(2000, rng=SEED)
    X = queue.table.drop(columns="p_0")
    with warnings.catch_warnings(action="ignore"):
        pgdefer.DeferralClassifier("p_1").fit(X, queue.labels).save(folder / "queue.json")
    saved, case = pgdefer.load_model(folder / "queue.json"), {"p_1": 0.3, "judge_1": 1}
    peer, logistic = "LogisticRegression on one row", LogisticRegression().fit(X, queue.labels)
    entrants = {
        peer: partial(logistic.predict_proba, X[:1]),
        "predict_proba": partial(saved.predict_proba, case),
        "route": partial(saved.route, case, costs=queue.costs, price=0.03),
    }
    times = race(entrants, 5)
    return {
        f"{call} of one case": (times[call], peer, times[peer], most)
        for call, most in [("predict_proba", 0.5), ("route", 2)]
    }


def _python(folder: Path, *arguments: Any, **environment: str) -> None:
    """With bytecode kept, as it is in an installed package."""
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPATH": paths} | environment
    command = [sys.executable, *arguments]
    subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)


def _commands(folder: Path) -> dict[str, Any]:
    command, peer = partial(_python, folder, "-m", "pgdefer"), "importing pandas"
    command("fit", *_REVIEWS, "-o", "model.json")
    new = "model.json", _EXAMPLE / "new.csv"
    entrants = {
        peer: partial(_python, folder, "-c", "import pandas"),
        "pgdefer predict": partial(command, "predict", *new, "--answers", _EXAMPLE / "answers.csv"),
        "pgdefer route": partial(command, "route", *new, "--total", "6", "--capacity", "4"),
    }
    times = race(entrants, 3)
    return {call: (times[call], peer, times[peer], 2) for call in entrants if call != peer}


def _first_run(folder: Path) -> dict[str, Any]:
    arguments = "-m", "pgdefer", "evaluate", *_REVIEWS, "--report", "report.html"
    evaluate = partial(_python, folder, *arguments, NUMBA_CACHE_DIR=str(folder / "cache"))
    return {
        "evaluate with an empty cache": (seconds(evaluate), "its second run", seconds(evaluate), 3)
    }
