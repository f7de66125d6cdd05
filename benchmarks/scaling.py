"""Time, steps and memory against experts, classes, cases and regions; convergence curves."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from inspect import signature
from itertools import product
from pkgutil import resolve_name
from typing import Any

import numpy as np
from scipy import sparse, stats

import pgdefer
from pgdefer import Problem
from pgdefer.cli import figures
from pgdefer.core import checks
from pgdefer.solvers import METHODS, solve_quietly
from pgdefer.solvers.minibatch import Minibatches

from .harness import Run, duration, isolated, peak_megabytes, seconds, table
from .peers import TOLERANCE
from .suite import SEED, simulated

# Until a solve takes this many times its least, fixed overhead would flatten a fitted exponent.
_OVER_OVERHEAD = 2
_FEWEST_POINTS = 4


def _own(method: str, problem: Problem, tol: float) -> Any:
    return solve_quietly(problem, method, tol, None if method == "cvxpy" else 10**9)


@dataclass(frozen=True)
class Entrants:
    """The solvers to time, and how near the optimum their answers must be.

    A solver takes a Problem, and returns a vector x or an object with ``x`` and ``n_iter``. If it
    has a parameter called ``tol``, it is given the tolerance.
    """

    solvers: dict[str, Callable[[Problem], Any]]
    tol: float

    @classmethod
    def of(cls, names: Iterable[str] = (), tol: float = TOLERANCE) -> "Entrants":
        """The package's solvers, and each MODULE:FUNCTION under that whole name."""
        tol = checks.as_number(tol, "--tol", 1e-10, 1)
        solvers: dict[str, Any] = {method: partial(_own, method, tol=tol) for method in METHODS}
        for name in names:
            if ":" not in name:
                raise ValueError(f"name a solver as MODULE:FUNCTION, not {name!r}")
            try:
                solver = resolve_name(name)
                takes_tol = "tol" in signature(solver).parameters
            except (ImportError, AttributeError, TypeError) as error:
                raise ValueError(f"cannot load the solver {name}: {error}") from None
            solvers[name] = partial(solver, tol=tol) if takes_tol else solver
        return cls(solvers, tol)


def _with_regions(k: int) -> dict[str, Any]:
    n = 20_000
    regions = np.random.default_rng(SEED).integers(k, size=n)
    one_hot = sparse.csr_array((np.ones(n), (np.arange(n), regions)), (n, k))
    return simulated(n, 20) | {"membership": one_hot}


@dataclass(frozen=True)
class Sweep:
    """``theory`` is the exponent of time that the bounds allow for pgd and for fista."""

    setting: str
    sizes: list[int]
    build: Callable[[int], dict[str, Any]]
    theory: dict[str, float]


# Steps are at most L R^2 / eps for pgd and its root for fista, with L ~ r and R^2 ~ k m + C.
# A step costs the votes, and at most C for each case.
SWEEPS = {
    "dense experts": Sweep(
        "2,000 cases",
        [2**i for i in range(1, 13)],
        lambda m: simulated(2000, m),
        {"pgd": 3, "fista": 2},
    ),
    "sparse experts": Sweep(
        "20,000 cases, about 8 votes each",
        [10, 20, 30, 50, 100, 300, 1000, 3000, 10_000, 30_000, 100_000],
        lambda m: simulated(20_000, m, votes_per_case=9),
        {"pgd": 1, "fista": 0.5},
    ),
    "classes": Sweep(
        "5,000 cases, 200 experts, about 8 votes each",
        [3, 5, 10, 20, 50, 100, 300, 1000],
        lambda c: simulated(5000, 200, votes_per_case=9, n_classes=c),
        {"pgd": 2, "fista": 1.5},
    ),
    "cases": Sweep(
        "20 dense experts",
        [1000, 3000, 10**4, 30_000, 10**5, 10**6, 10**7],
        lambda n: simulated(n, 20),
        {"pgd": 1, "fista": 1},
    ),
    "regions": Sweep(
        "20,000 x 20, one-hot", [2, 4, 8, 16, 32, 64, 128], _with_regions, {"pgd": 1, "fista": 0.5}
    ),
}


def measure(run: Run, entrants: Entrants | None = None) -> dict[str, Any]:
    entrants = entrants or Entrants.of()
    solvers, tol = entrants.solvers, entrants.tol
    limit = 6.0 if run.full else 0.6
    # Compile and import once here, not in every child.
    for method, n_classes in product(("auto", "pgd", "cvxpy"), (2, 3)):
        solve_quietly(Problem(**simulated(200, 40, n_classes=n_classes)), method, max_iter=20)
    report: dict[str, Any] = {}
    for name, sweep in SWEEPS.items():
        sizes = sweep.sizes if run.full else [size for size in sweep.sizes[::2] if size <= 10**6]
        points: dict[str, dict[int, Any]] = {solver: {} for solver in solvers}
        for size in sizes:
            arguments = sweep.build(size)
            optimum = pgdefer.solve(Problem(**arguments), tol=min(1e-9, tol / 10)).objective
            for solver, done in points.items():
                # After two time-outs, larger sizes are not tried.
                if list(done.values()).count("timed out") < 2:
                    patience = 10 * limit if solver == "auto" else limit
                    done[size] = (
                        isolated(
                            partial(_point, solvers[solver], arguments, optimum + tol), patience
                        )
                        or "timed out"
                    )
        exponents = {solver: _exponent(done) for solver, done in points.items()}
        report[name] = {
            "points": points,
            "exponents": exponents,
            "theory": sweep.theory,
            "limit": limit,
            "tol": tol,
        }
        rows: list[list[Any]] = [
            [f"{size:,}", *(_cell(points[s].get(size, "not tried")) for s in solvers)]
            for size in sizes
        ]
        rows.append(
            [
                "exponent",
                *("-" if e is None else "{:.2f} +- {:.2f}".format(*e) for e in exponents.values()),
            ]
        )
        rows.append(["bound's", *(sweep.theory.get(solver, "-") for solver in solvers)])
        table(
            f"Against {name} ({sweep.setting}): time, steps, peak MB; {limit:g} s limit",
            [name, *solvers],
            rows,
        )
        figures.save(
            _plot(name, report[name]), run.output / f"scaling-{name.replace(' ', '-')}.png"
        )
    large = {n: point for n, point in report["cases"]["points"]["auto"].items() if n >= 10**4}
    slope = np.polyfit(np.log(list(large)), np.log([p["seconds"] for p in large.values()]), 1)[0]
    run.target(f"time grows at most linearly with votes: exponent {slope:.2f}", slope <= 1.15)
    figures.save(_convergence_curves(), run.output / "convergence.png")
    return report


def _point(solver: Callable[[Problem], Any], arguments: dict[str, Any], goal: float) -> Any:
    answers, before = [], peak_megabytes()

    def solve() -> None:
        answers.append(solver(Problem(**arguments)))

    times = [seconds(solve)]
    memory = peak_megabytes() - before
    while sum(times) < 0.2 and len(times) < 15:
        times.append(seconds(solve))
    problem, answer = Problem(**arguments), answers[0]
    x = np.asarray(getattr(answer, "x", answer), float)
    if x.shape != problem.lower.shape or not ((problem.lower <= x) & (x <= problem.upper)).all():
        return "infeasible"
    if problem.value(x) > goal:
        return "inexact"
    return {
        "seconds": float(np.median(times[1:] or times)),
        "steps": getattr(answer, "n_iter", 0),
        "megabytes": memory,
    }


def _cell(point: Any) -> str:
    if isinstance(point, str):
        return point
    return f"{duration(point['seconds'])}, {point['steps']:,}, {point['megabytes']:.0f}"


def _exponent(points: dict[int, Any]) -> tuple[float, float] | None:
    """The slope of log time in log size, and half its 95% interval; None from too few points."""
    times = {size: point["seconds"] for size, point in points.items() if isinstance(point, dict)}
    overhead = _OVER_OVERHEAD * min(times.values(), default=0)
    done = {size: taken for size, taken in times.items() if taken >= overhead}
    if len(done) < _FEWEST_POINTS:
        return None
    line = stats.linregress(np.log(list(done)), np.log(list(done.values())))
    return float(line.slope), float(line.stderr * stats.t.ppf(0.975, len(done) - 2))


def _plot(name: str, found: dict[str, Any]) -> Any:
    figure, panels = figures.new_figure(3)
    for index, (solver, points) in enumerate(found["points"].items()):
        done = {size: point for size, point in points.items() if isinstance(point, dict)}
        exponent, label, colour = found["exponents"][solver], solver, f"C{index}"
        label += "" if exponent is None else ": exponent {:.2f} ± {:.2f}".format(*exponent)
        label += f" (bound: {found['theory'][solver]})" if solver in found["theory"] else ""
        for axes, quantity in zip(panels, ("seconds", "steps", "megabytes"), strict=True):
            values = [point[quantity] or np.nan for point in done.values()]
            axes.loglog(list(done), values, "o-", color=colour, label=label, markersize=4)
        late = [size for size, point in points.items() if point == "timed out"]
        panels[0].plot(late, [found["limit"] * 1.15**index] * len(late), "x", color=colour)
    panels[0].plot([], [], "kx", label="timed out")
    for axes, ylabel in zip(
        panels,
        (f"seconds to within {found['tol']:g}", "steps", "peak extra memory, MB"),
        strict=True,
    ):
        axes.set(xlabel=name, ylabel=ylabel)
    figure.suptitle(f"Scaling in {name} ({SWEEPS[name].setting})")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def _convergence_curves() -> Any:
    problem = Problem(**simulated(2000, 20))
    optimum = pgdefer.solve(problem, tol=1e-12).objective
    figure, (by_step, by_time, excess) = figures.new_figure(3)
    for method in *METHODS, "sgd":
        options: dict[str, Any] = {"rng": SEED} if method == "sgd" else {}
        result = solve_quietly(problem, method, 1e-9, record=True, **options)
        history = result.history
        assert history is not None
        steps = [result.n_iter] if method == "cvxpy" else np.arange(1, history.gap.size + 1)
        style, shown = "o" if method == "cvxpy" else "-", slice(-len(steps), None)
        by_step.loglog(steps, history.gap[shown], style, label=method)
        by_time.loglog(history.seconds[shown], history.gap[shown], style)
        batch = Minibatches(problem).batch_size if method == "sgd" else problem.n_cases
        left = np.maximum(history.objective[shown] - optimum, 1e-12)
        excess.loglog(np.multiply(steps, batch / problem.n_cases), left, style)
    by_step.set(xlabel="iterate", ylabel="certified gap")
    by_time.set(xlabel="seconds, with every iterate certified")
    excess.set(xlabel="iterates, times the share of the cases in each", ylabel="f - f*")
    by_step.legend()
    figure.suptitle("Convergence (2,000 cases, 20 experts)")
    return figure
