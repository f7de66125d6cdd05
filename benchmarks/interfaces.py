"""Everything else that users call, small and large."""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import clone

import pgdefer
from pgdefer import neural
from pgdefer.model.cases import Cases

from .crowds import crowdlab, dawid_skene
from .harness import Run, duration, isolated, race, table
from .peers import Explicit
from .suite import SEED, real, simulated

Contest = tuple[str, dict[str, Callable[[], Any]]]


def measure(run: Run) -> dict[str, Any]:
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        _warm_up()
        for contests in _framework(run), _fits(run), _estimator(run), _commands(run, Path(folder)):
            for name, entrants in contests:
                found[name] = isolated(partial(race, entrants, 1), 600)
    rows = []
    for name, times in found.items():
        ours = times["pgdefer"]
        others = [
            f"{peer} {duration(t)} ({t / ours:.2g}x)"
            for peer, t in times.items()
            if peer != "pgdefer"
        ]
        rows.append([name, duration(ours), "; ".join(others)])
    table("The rest of the interface", ["call", "pgdefer", "beside (its time over ours)"], rows)
    leads = [
        time_taken / times["pgdefer"]
        for times in found.values()
        for peer, time_taken in times.items()
        if peer in ("Dawid-Skene", "CROWDLAB")
    ]
    if leads:
        run.target(f"fit is faster than both peers: {min(leads):.1f}x at worst", min(leads) > 1)
    return found


def _warm_up() -> None:
    """Load the peers once, here, and not in every child."""
    for library in "crowdkit.aggregation", "cleanlab.multiannotator":
        with suppress(ImportError):
            import_module(library)


def _minimax_in_cvxpy(explicit: Explicit, groups: np.ndarray) -> None:
    import cvxpy as cp

    x = cp.Variable(explicit.lower.size, bounds=[explicit.lower, explicit.upper])
    margins = cp.multiply(explicit.signs, explicit.coded @ x[:-1] + x[-1])
    losses = [cp.mean(cp.logistic(-margins[groups == group])) for group in np.unique(groups)]
    cp.Problem(cp.Minimize(cp.max(cp.hstack(losses)))).solve("CLARABEL")


def _framework(run: Run) -> Iterator[Contest]:
    rng = np.random.default_rng(SEED)
    for n, m in (2000, 20), (100_000 if run.full else 20_000, 50):
        problem, size = pgdefer.Problem(**simulated(n, m)), f"{n:,} x {m}"
        groups, plain = rng.integers(2, size=n), {"one solve": partial(pgdefer.solve, problem)}
        oracle = (
            {"cvxpy": partial(_minimax_in_cvxpy, Explicit.of(problem), groups)} if n <= 2000 else {}
        )
        yield (
            f"minimax, {size}",
            {"pgdefer": partial(pgdefer.solve_minimax, problem, groups), **plain, **oracle},
        )
        features = rng.standard_normal((n, 20)) + 0.3 * problem.labels[:, None]
        yield (
            f"joint, 20 features, {size}",
            {"pgdefer": partial(pgdefer.joint.fit_joint, problem, features)},
        )


def _crowds(run: Run) -> Iterator[tuple[str, Cases]]:
    large = 50_000 if run.full else 5000
    for n, m, n_classes, per_case in [
        (2000, 20, 2, None),
        (large, 50, 2, None),
        (2000, 100, 10, 9),
        (large, 2000, 2, 9),
    ]:
        votes, labels = simulated(n, m, n_classes=n_classes, votes_per_case=per_case).values()
        name = f"{'sparse' if per_case else 'dense'} {n:,} x {m:,} x {n_classes}"
        yield name, Cases(votes=votes, experts=list(range(m)), labels=labels)
    for name in ("bluebirds", "mturk", "product", "music", "web", "adult") if run.data else ():
        assert run.data is not None
        yield name, Cases.of(real(run.data, name))


def _fits(run: Run) -> Iterator[Contest]:
    for name, cases in _crowds(run):
        gold = np.where(cases.has_gold, cases.labels, np.nan)
        fit = partial(_quietly, pgdefer.DeferralClassifier().fit, cases.votes)
        little = np.where(np.cumsum(cases.has_gold) <= 30, gold, np.nan)
        entrants: dict[str, Any] = {"pgdefer": partial(fit, gold), "30 gold": partial(fit, little)}
        entrants["no gold"] = fit
        if find_spec("crowdkit"):
            entrants["Dawid-Skene"] = dawid_skene(cases)
        # It wants every cell of the table, and takes minutes on a wide one.
        if find_spec("cleanlab") and len(cases) * len(cases.experts) < 10**7:
            entrants["CROWDLAB"] = crowdlab(cases)
        yield f"fit, {name}", entrants


def _quietly(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments, **options)


def _team(n: int, n_classes: int) -> pd.DataFrame:
    """Twenty biased experts, a classifier's probabilities, each case's group and its label."""
    rng = np.random.default_rng(SEED)
    panel = pgdefer.simulate.biased_panel(n, n_classes=n_classes, rng=rng)
    own = softmax(2 * (2 * np.eye(n_classes)[panel.labels] + rng.normal(size=(n, n_classes))), 1)
    frame = pd.DataFrame(panel.votes.to_matrix().astype(int)).add_prefix("E")
    frame = frame.join(pd.DataFrame(own.round(4)).add_prefix("p_"))
    return frame.assign(group=panel.groups, label=panel.labels)


def _estimator(run: Run) -> Iterator[Contest]:
    for n, n_classes in product((1000, 100_000 if run.full else 10_000), (2, 10)):
        team, size = _team(n, n_classes), f"{n:,} x 20 x {n_classes}"
        X, plain = team.drop(columns=["group", "label"]), pgdefer.DeferralClassifier("p_*", "E*")
        fit = partial(_quietly, clone(plain).fit, X, team.label, team.group)
        bounded = partial(_quietly, clone(plain).set_params(max_gap=0.05).fit, *fit.args[1:])
        yield f"fit with max_gap, {size}", {"pgdefer": bounded, "without": fit}
        model = plain.fit(X, team.label)
        answers = X.filter(like="E").where(np.arange(n)[:, None] % 40 == np.arange(20))
        yield f"predict, {size}", {"pgdefer": partial(model.predict, X)}
        second = partial(model.route, X, total=n // 4, capacity=n // 40, answers=answers)
        yield f"route a second round, {size}", {"pgdefer": second}
        if neural.has_torch():
            yield f"DeferralLoss and its gradient, {size}", _torch_loss(team, n_classes)


def _torch_loss(team: pd.DataFrame, n_classes: int) -> dict[str, Callable[[], Any]]:
    def ours() -> None:
        import torch  # in the child, since its threads do not survive a fork

        weights = torch.full(votes.shape, 0.1, requires_grad=True)
        neural.DeferralLoss(n_classes=n_classes)(weights, votes, labels).backward()

    votes, labels = team.filter(like="E").to_numpy(float), team.label.to_numpy()
    return {"pgdefer": ours}


def _commands(run: Run, folder: Path) -> Iterator[Contest]:
    def python(*arguments: str, **environment: str) -> None:
        command, variables = [sys.executable, *arguments], os.environ | environment
        subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)

    def uncompiled(*arguments: str) -> None:
        with tempfile.TemporaryDirectory() as cache:
            python(*arguments, NUMBA_CACHE_DIR=cache)

    solve = (
        "import pgdefer as p; c = p.simulate.crowd(999, 9); p.solve(p.Problem(c.votes, c.labels))"
    )
    yield (
        "a solve in a new process",
        {
            "pgdefer": partial(python, "-c", solve),
            "the first ever": partial(uncompiled, "-c", solve),
            "importing scipy.optimize": partial(python, "-c", "import scipy.optimize"),
        },
    )
    for command in "--help", "verify":
        yield f"pgdefer {command}", {"pgdefer": partial(python, "-m", "pgdefer", command)}
    for n in (1000, 50_000)[: 1 + run.full]:
        _team(n, 2).to_csv(folder / f"{n}.csv", index=False)
        table = f"{n}.csv --experts E* --classifier-column p_*"
        for name, command in {
            "fit": f"fit {table} -o model.json",
            "route": f"route model.json {n}.csv --total {n // 2} -o ask.csv",
            "predict": f"predict model.json {n}.csv -o decisions.csv",
            "evaluate": f"evaluate {table}",
            "evaluate --report": f"evaluate {table} --group group --report report.html",
        }.items():
            arguments = "-m", "pgdefer", *command.split()
            entrants: dict[str, Any] = {"pgdefer": partial(python, *arguments)}
            if (name, n) == ("fit", 1000):
                entrants["the first ever"] = partial(uncompiled, *arguments)
            yield f"pgdefer {name}, {n:,} x 20", entrants
