"""How planning grows with the cases, and what rounds gain from a total."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from pgdefer import Deferrer
from pgdefer.committees import assign, plan_questions, question_values
from proofs_checks.asking import random_panel

from .harness import Run, duration, isolated, peak_megabytes, race, table


def _gated(n: int, questions: float, **options: Any) -> Callable[[], Any]:
    """20 experts in 4 regions, with capacity for ``questions`` per case."""
    rng = np.random.default_rng(0)
    chances, records = random_panel(rng, n, 80, 2)
    given = chances, records.reshape(4, 20, 2, 2), n, rng.dirichlet(np.ones(4), n)
    return partial(plan_questions, *given, capacity=questions * n / 20, **options)


def _priced(n: int) -> Callable[[], Any]:
    """Seven experts whose costs are a thousandfold apart."""
    given = random_panel(np.random.default_rng(0), n, 7, 2)
    return partial(
        plan_questions, *given, n, costs=np.geomspace(1, 1e-3, 7), spend=n / 50, rounds=4
    )


def _assigned(n: int) -> Callable[[], Any]:
    rng = np.random.default_rng(0)
    deferrer, membership = Deferrer(weights=rng.random((4, 20))), rng.dirichlet(np.ones(4), n)
    return partial(assign, deferrer, 3, n, membership, capacity=0.16 * n)


def _alike(n: int) -> Callable[[], Any]:
    """With no classifier every case ties, and prices alone cannot share them out."""
    records = random_panel(np.random.default_rng(0), 1, 20, 2)[1]
    return partial(plan_questions, np.full((n, 2), 0.5), records, n, capacity=n / 20)


def _sparse(n: int) -> Callable[[], Any]:
    rng = np.random.default_rng(0)
    pairs = np.repeat(np.arange(n), 5), rng.integers(2000, size=5 * n)
    available = sparse.csr_array((np.ones(5 * n, bool), pairs), (n, 2000))
    return partial(plan_questions, *random_panel(rng, n, 2000, 2), available, capacity=n / 2000)


def _classes(n_classes: int, n: int) -> Callable[[], Any]:
    given = random_panel(np.random.default_rng(0), n, 20, n_classes)
    return partial(plan_questions, *given, n, capacity=n / 20)


# Each workload, and its larger number of cases in a full run.
_WORKLOADS: dict[str, tuple[Callable[[int], Callable[[], Any]], int]] = {
    "one question a case": (partial(_gated, questions=0.5, budget=1), 10**6),
    "any number a case": (partial(_gated, questions=2), 10**6),
    "in rounds, within a spend": (_priced, 2 * 10**5),
    "assign, 3 a case": (_assigned, 10**6),
    "all cases alike": (_alike, 10**6),
    "5 of 2,000 experts": (_sparse, 2 * 10**5),
    "10 classes": (partial(_classes, 10), 10**5),
    "100 classes": (partial(_classes, 100), 2 * 10**4),
}


def _cost(make: Callable[[int], Callable[[], Any]], n: int) -> tuple[float, float, float]:
    """Processor seconds, the process's peak megabytes, and the duality gap."""
    solve, began = make(n), time.process_time()
    gap = getattr(solve(), "unclaimed", 0.0)
    return time.process_time() - began, peak_megabytes(), gap


def _against_highs(run: Run) -> dict[str, float]:
    """One question a case. HiGHS is handed the values, and only the pairs that are worth asking."""
    n, price, found = 10_000 if run.full else 5000, 0.001, {}
    given = random_panel(np.random.default_rng(0), n, 20, 2)
    worth = question_values(*given) - price
    case, expert = np.nonzero(worth > 0)
    cells = np.append(case, n + expert), np.tile(np.arange(case.size), 2)
    rows = sparse.csr_array((np.ones(2 * case.size), cells), (n + 20, case.size))
    limits = np.append(np.ones(n), np.full(20, n // 40))

    def ours() -> None:
        plan = plan_questions(*given, n, budget=1, price=price, capacity=n // 40)
        found["ours"] = (plan.values - price).sum()

    def highs() -> None:  # its simplex method is far slower here
        found["HiGHS"] = -linprog(-worth[case, expert], rows, limits, method="highs-ipm").fun

    times = race({"ours": ours, "HiGHS": highs}, 1)
    ratio = times["HiGHS"] / times["ours"]
    run.target(
        f"routing {n:,} cases is {ratio:.0f} times as fast as HiGHS (at least 20), and as good",
        ratio >= 20 and found["ours"] >= found["HiGHS"] - 1e-6,
    )
    return times


def _accuracy(n_classes: int, per_case: float, rounds: int) -> float:
    """The expected accuracy on 5,000 cases of 8 independent experts, whose records are known."""
    rng, n = np.random.default_rng(1), 5000
    chances, records = random_panel(rng, n, 8, n_classes)
    labels = (chances.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)
    votes = (records[:, labels].cumsum(axis=2) < rng.random((8, n, 1))).sum(axis=2)
    asked = np.zeros((n, 8), bool)
    for to_go in range(rounds, 0, -1):
        left = {"total": int(per_case * n - asked.sum()), "rounds": to_go}
        new = plan_questions(chances, records, n, asked=asked, **left).committee
        asked[new.case, new.expert] = True
        np.multiply.at(chances, new.case, records[new.expert, :, votes[new.expert, new.case]])
        chances /= chances.sum(axis=1, keepdims=True)
    return float(chances.max(axis=1).mean())


def measure(run: Run) -> dict[str, Any]:
    _gated(1000, 0.5)()  # compiled once, before the children fork
    _priced(1000)()
    growth = {}
    for name, (make, most) in _WORKLOADS.items():
        n = most if run.full else most // 10
        small, large = (isolated(partial(_cost, make, size), 300) for size in (n // 10, n))
        ratio, (taken, megabytes, gap) = large[0] / small[0], large
        growth[name] = {"cases": n, "seconds": taken, "ratio": ratio, "megabytes": megabytes}
        run.target(
            f"routing, {name}: {n:,} cases take {duration(taken)}, {ratio:.1f} times a tenth of "
            f"them (at most 15), in {megabytes:.0f} MB (under 2,000), with a gap of {gap:.0e}",
            ratio <= 15 and megabytes < 2000 and gap < (1 if make is _priced else 1e-6),
        )

    peers = _against_highs(run)
    settings = [(classes, per_case) for classes in (2, 5) for per_case in (0.5, 1, 2)]
    spread = {r: np.mean([_accuracy(*each, r) for each in settings]) for r in (1, 2, 3, 5)}
    table(
        "Accuracy from a total (2 and 5 classes; 0.5, 1 and 2 questions a case)",
        ["rounds", *map(str, spread)],
        [["accuracy", *(f"{each:.4f}" for each in spread.values())]],
    )
    return {"growth": growth, "against HiGHS": peers, "rounds": spread}
