"""The tuned solver against its peers, on identical problems."""

from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from statistics import geometric_mean
from typing import Any

import pgdefer

from . import suite
from .harness import Run, duration, isolated, race, seconds, table
from .peers import TOLERANCE, Explicit, loosest

_FLOAT_MATRIX_UP_TO = 5 * 10**7


def measure(run: Run) -> dict[str, Any]:
    for library in "cvxpy", "glum":  # once here, not in every child
        with suppress(ImportError):
            import_module(library)
    peers = "L-BFGS-B", "glum", "Clarabel", "SCS"
    two = race_all("Two classes", suite.problems(run), peers, run)
    many = race_all("More classes", suite.many_class_problems(run), peers, run)
    set_targets(run, "two classes", two, "ratio", 14, 4)
    set_targets(run, "two classes, from floats", two, "ratio from floats", 6, 1)
    set_targets(run, "more classes", many, "ratio", 18, 5)
    return {"two classes": two, "more classes": many}


def set_targets(
    run: Run, what: str, rows: dict[str, Any], key: str, mean: float, worst: float = 1
) -> None:
    ratios = [row[key] for row in rows.values() if key in row]
    found = geometric_mean(ratios)
    run.target(f"{what}: {mean}x the fastest peer in geometric mean: {found:.1f}x", found >= mean)
    run.target(f"{what}: {worst}x at worst: {min(ratios):.1f}x", min(ratios) >= worst)


def race_all(
    title: str, problems: Iterable[tuple[str, Any]], peers: tuple[str, ...], run: Run
) -> dict[str, Any]:
    """The first peer sets the pace, and has no time limit."""
    rows = {name: _race_on(arguments, peers, run) for name, arguments in problems}
    table(
        f"{title}: time to within 1e-6, certified for pgdefer and uncertified for the peers",
        ["problem", "pgdefer", "steps", *peers, "ratio", "from floats"],
        [
            [name, duration(row["pgdefer"]), row["steps"], *(duration(row[p]) for p in peers),
             f"{row['ratio']:.1f}", duration(row.get("from floats", "-"))]
            for name, row in rows.items()
        ],
    )  # fmt: skip
    return rows


def _race_on(arguments: dict[str, Any], peers: tuple[str, ...], run: Run) -> dict[str, Any]:
    problem = pgdefer.Problem(**arguments)
    explicit, result = Explicit.of(problem), pgdefer.solve(problem)
    optimum = explicit.score(pgdefer.solve(problem, tol=1e-10).x)
    if not (result.converged and explicit.score(result.x) <= optimum + TOLERANCE):
        raise RuntimeError(f"the scorer rejects pgdefer's answer to {problem}")

    def once(peer: str) -> float | str:
        solver = loosest(peer, explicit, optimum)
        return "inexact" if solver is None else seconds(solver)

    # A first look, under a time limit that includes the search for the loosest setting.
    row: dict[str, Any] = {}
    for peer in peers[1:]:
        limit = (15 if peer == "glum" else 4) if run.full else 1
        if peer == "glum" and not find_spec("glum"):
            row[peer] = "not installed"
        elif peer == "glum" and problem.n_classes > 2:
            row[peer] = "-"
        elif not run.full and problem.n_cases > (20_000 if peer == "glum" else 2000):
            row[peer] = "not tried"
        else:
            row[peer] = isolated(lambda peer=peer: once(peer), limit) or "timed out"  # type: ignore[misc]

    def final() -> dict[str, float]:
        entrants = {"pgdefer": lambda: pgdefer.solve(pgdefer.Problem(**arguments))}
        if problem.n_cases * problem.shape[1] <= _FLOAT_MATRIX_UP_TO:
            floats: dict[str, Any] = arguments | {"votes": problem.votes.to_matrix()}
            floats["n_classes"] = problem.n_classes
            entrants["from floats"] = lambda: pgdefer.solve(pgdefer.Problem(**floats))
        first = loosest(peers[0], explicit, optimum)
        assert first is not None, f"{peers[0]} did not reach the optimum"
        pace = seconds(first)
        close = [
            peer for peer, taken in row.items() if isinstance(taken, float) and taken < 3 * pace
        ]
        rivals: dict[str, Any] = {peer: loosest(peer, explicit, optimum) for peer in close}
        return race(entrants | {peers[0]: first} | rivals, 5 if run.full and pace < 2 else 2)

    row |= isolated(final, 900)
    fastest = min(row[peer] for peer in peers if isinstance(row[peer], float))
    if "from floats" in row:
        row["ratio from floats"] = fastest / row["from floats"]
    return row | {"steps": result.n_iter, "ratio": fastest / row["pgdefer"]}
