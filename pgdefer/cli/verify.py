"""Run the four solvers on a table, and check them against the convergence theory."""

import math
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

import numpy as np

from .. import simulate
from ..core.coding import CODINGS
from ..core.problem import Problem
from ..core.progress import progress
from ..solvers.verification import Verification, verify
from .outputs import check_figure
from .table_options import add_table_options, table_from
from .terminal import note, say, show_json, show_table


def add_arguments(parser: ArgumentParser) -> None:
    add_table_options(parser, optional_file=True)
    add = parser.add_argument
    add("--coding", choices=CODINGS, default="signed", help="default: signed")
    add("--ridge", type=float, default=0.0, help="toward zero (default: 0)")
    add("--tol", type=float, default=1e-6, help="the gap to reach (default: 1e-6)")
    add("--max-iter", type=int, default=20_000, help="for pgd and fista (default: 20000)")
    add("--time-limit", type=float, default=20.0, metavar="S", help="for each solver (default: 20)")
    add("--seed", type=int, default=0, help="of the simulated panel that stands in for FILE")
    add("--figure", default="pgdefer-verify.png", metavar="FILE", help="default: %(default)s")


def run(arguments: Namespace) -> int:
    from . import figures

    check_figure(arguments)
    problem, source = _problem(arguments)
    with ExitStack() as bars:

        def watch(method: str) -> Any:
            bars.close()
            if method == "cvxpy" and problem.votes.n_votes > 50_000:
                note(
                    f"running cvxpy, which shows no progress, for up to {arguments.time_limit:g} s"
                )
            bar = bars.enter_context(progress(method))

            def show(step: Any) -> None:
                bar.set_postfix_str(f"gap {step.gap:.1e}", refresh=False)
                bar.update()

            return show

        found = verify(problem, arguments.tol, arguments.max_iter, arguments.time_limit, watch)
    if arguments.json:
        show_json(_report(problem, found) | {"figure": arguments.figure})
    else:
        _show(problem, found, source)
    figures.save(figures.convergence(found), arguments.figure)
    if not arguments.json:
        say(f"Saved {arguments.figure}")
    return 1 if found.faults else 0


def _problem(arguments: Namespace) -> tuple[Problem, str]:
    options = {"coding": arguments.coding, "ridge": arguments.ridge}
    if arguments.file is None:
        if any(getattr(arguments, name) is not None for name in arguments.table_options):
            raise ValueError("the options that describe a table need a FILE")
        panel = simulate.biased_panel(rng=arguments.seed)
        return Problem(
            panel.votes, panel.labels, **options
        ), "Simulated panel (14 + 6 biased experts)"
    table = table_from(arguments)
    note(*table.notes)
    if arguments.text or arguments.features or arguments.group:
        note(
            "verify trains no classifier and weighs no groups; "
            "it uses --classifier-column if given."
        )
    assert table.labels is not None
    gold = np.flatnonzero(table.labels >= 0)
    if not gold.size:
        raise ValueError(
            "verify solves for the weights on cases with a true label, and none has one"
        )
    if gold.size < table.labels.size:
        note(f"{table.labels.size - gold.size:,} cases without a true label are set aside.")
    for name, per_case in ("classifier", table.classifier), ("sample_weight", table.weights):
        options[name] = None if per_case is None else per_case[gold]
    return Problem(table.votes.take(gold), table.labels[gold], **options), arguments.file


def _report(problem: Problem, found: Verification) -> dict[str, Any]:
    fields = ("objective", "gap", "converged", "n_iter", "seconds", "status")
    solvers = {
        name: {f: getattr(result, f) for f in fields} for name, result in found.results.items()
    }
    for name, audit in found.audits.items():
        solvers[name] |= {"bound_holds": audit.holds, "worst_ratio": min(audit.worst_ratio, 1e300)}
    return {
        "cases": problem.n_cases,
        "classes": problem.n_classes,
        "members": problem.shape[1],
        "votes": problem.votes.n_votes,
        "solvers": solvers,
        "skipped": found.skipped,
        "L": problem.smoothness,
        "L_bound": problem.smoothness_bound,
        "R": found.radius,
        "contraction": found.contraction and asdict(found.contraction),
        "faults": found.faults,
    }


def _show(problem: Problem, found: Verification, source: str) -> None:
    m, r = problem.shape[1], problem.most_votes
    say(
        f"{source}: {problem.n_cases:,} cases, m = {m:,} members, "
        f"{problem.votes.n_votes:,} votes, "
        + (f"{problem.coding} coding" if problem.n_classes == 2 else f"{problem.n_classes} classes")
    )
    say()
    rows = [
        (
            name,
            f"{x.objective:.10f}",
            f"{x.gap:.1e}",
            f"{x.n_iter:,}",
            f"{x.seconds:.4f}",
            "yes" if x.converged else "no",
        )
        for name, x in found.results.items()
    ]
    show_table(("solver", "objective", "gap", "steps", "seconds", "converged"), rows)
    for name, reason in found.skipped.items():
        say(f"{name} was skipped: {reason}.")
    for name, result in found.results.items():
        if not result.converged:
            say(f"{name}: {result.status}")
    say()
    in_m = problem.smoothness_bound + problem.scale**2 * (m - r) / 4
    say(
        f"L = {problem.smoothness:.4g}; its bound is {in_m:.4g} in m, and "
        f"{problem.smoothness_bound:.4g} in r = {r}, the most votes on a case"
    )
    say(f"R = {found.radius:.4g}, from the box's centre to the best point found")
    for name, audit in found.audits.items():
        if audit.holds:
            say(
                f"{name}: all {audit.observed.size:,} iterates obeyed the bound, "
                f"and used at most {100 * audit.worst_ratio:.2g}% of it"
            )
    if late := found.contraction:
        digits = max(6, 2 - math.floor(math.log10(late.curvature / problem.smoothness)))
        say(
            f"pgd: by step {late.step:,} a step shrank f - f* by {late.measured:.{digits}f}; "
            f"the limit is at most {late.predicted:.{digits}f},"
        )
        say(
            f"  which is (1 - mu/L)^2 for mu = {late.curvature:.4g}, "
            f"on the {late.n_free:,} coordinates not pressed on a bound"
        )
    for fault in found.faults:
        say(f"FAILED: {fault}")
    if not found.faults:
        say("The solvers agree within their gaps.")
