"""The bill of a queue of people and LLM judges: against a cascade, and against the optimum."""

import warnings
from itertools import combinations, product
from typing import Any

import numpy as np

from pgdefer import DeferralClassifier, simulate
from pgdefer.committees import plan_questions
from pgdefer.evaluation.spending import Steps
from pgdefer.model.cases import keeping
from pgdefer.model.routing import Limits, Staff, route
from pgdefer.operations.replay import bills, replay

from .harness import Run, table

ROUNDS = 4
_SHARES = {2: (0.8, 0.2), 4: (0.5, 0.25, 0.15, 0.1)}
# Between the errors of asking everyone (0) and of asking only the judges (1).
_LEVELS = np.array([0.1, 0.25, 0.5])
_N_PEOPLE, _N_JUDGES, _N_BANDS = 4, 3, 16


def _prices(rng: np.random.Generator) -> np.ndarray:
    """The better an expert of a kind, the dearer."""
    people, judges = 10 ** rng.uniform(-0.8, 0.3, _N_PEOPLE), 10 ** rng.uniform(-3, -1.4, _N_JUDGES)
    return np.append(np.sort(people)[::-1], np.sort(judges)[::-1])


def _bills_at(points: Any, errors: np.ndarray) -> np.ndarray:
    """By interpolation among the (errors, bill) points that no other beats."""
    points = np.array(sorted(points))
    points = points[points[:, 1] <= np.minimum.accumulate(points[:, 1])]
    return np.interp(errors, points[:, 0], points[:, 1], left=np.inf)


def _fitted(n_classes: int, n_test: int, rng: np.random.Generator) -> tuple[Any, Any, np.ndarray]:
    """A model from every judge, two people a case and 300 gold; new cases; their truth."""
    past = simulate.review_queue(3000, shares=_SHARES[n_classes], rng=rng)
    people = past.table.columns[:_N_PEOPLE]
    past.table[people] = past.table[people].where(rng.random((3000, _N_PEOPLE)).argsort() < 2)
    gold = np.where(np.arange(3000) < 300, past.labels, np.nan)
    with warnings.catch_warnings(action="ignore"):  # the note that the judges err together
        fitted = DeferralClassifier("p_*").fit(past.table, gold, gold_chance="random")
    new = simulate.review_queue(n_test, shares=_SHARES[n_classes], rng=rng)
    return fitted._model, fitted._model.read(fitted._cases(new.table)), new.labels


def _against_cascades(model: Any, cases: Any, labels: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Our bill over the least of any cascade's, at each level of errors.

    A cascade asks every judge, and then some three of the people, cheapest first, while in doubt.
    """
    expert, theirs, ours = cases.votes.triples()[1], [], []
    for team in combinations(range(_N_PEOPLE), ROUNDS - 1):
        step = np.append(np.full(_N_PEOPLE, ROUNDS), np.zeros(_N_JUDGES, int))
        step[list(team)] = np.arange(ROUNDS - 1, 0, -1)
        asked = step[expert] < ROUNDS
        steps = Steps.of(model, keeping(cases, asked), step[expert][asked], costs)
        for decided, bill in map(steps.stopping_at, np.geomspace(0.001, 0.5, 30)):
            theirs.append((np.mean(decided != labels), bill.mean()))
    for price in np.geomspace(0.001, 0.4, 12) / costs[:_N_PEOPLE].mean():
        heard = replay(model, cases, Limits(price=price, rounds=ROUNDS), costs=costs)
        ours.append((np.mean(model.decide(heard)[0] != labels), bills(model, heard, costs).mean()))
    everyone, judges = (np.mean(d != labels) for d in (model.decide(cases)[0], steps.decisions[0]))
    errors = everyone + _LEVELS * (judges - everyone)
    return _bills_at(ours, errors) / _bills_at(theirs, errors)


def _values(model: Any, cases: Any, labels: np.ndarray) -> list[tuple[str, float, float]]:
    """The stated and the real fall in errors from one more answer, for some sets of votes."""
    votes, expert, found = cases.votes.to_matrix(), cases.votes.triples()[1], []
    split = np.ptp(votes[:, _N_PEOPLE:], axis=1) > 0
    hands = {
        "no votes": ([], split | ~split),
        "one judge": ([6], split | ~split),
        "three judges who agree": ([4, 5, 6], ~split),
        "three judges who differ": ([4, 5, 6], split),
        "a person against three judges": ([3, 4, 5, 6], ~split & (votes[:, 3] != votes[:, 4])),
    }
    for (name, (hand, rows)), (kind, j) in product(hands.items(), [("person", 1), ("judge", 4)]):
        if j not in hand:
            before, after = (keeping(cases, np.isin(expert, own)) for own in (hand, [*hand, j]))
            staff = Staff(experts=[cases.experts[j]], available=len(cases))
            plan = route(model, before, staff, Limits(price=0))
            wrong, still = (model.decide(each)[0][rows] != labels[rows] for each in (before, after))
            stated = plan.values[rows[plan.committee.case]].sum() / rows.sum()
            found.append((f"a {kind}, after {name}", stated, wrong.mean() - still.mean()))
    return found


def _joint(n: int) -> tuple[np.ndarray, np.ndarray]:
    """The chance of each (classifier's band, answers..., class), and who was right on each case.

    An expert's axis has a third entry, for not having been asked.
    """
    queue = simulate.review_queue(n, rng=0)
    chance, votes = queue.table.p_1.to_numpy(), queue.table.iloc[:, :-2].to_numpy(int)
    band = np.searchsorted(np.linspace(-7, 4, _N_BANDS - 1), np.log(chance / (1 - chance)))
    joint = np.full((_N_BANDS, *[2] * votes.shape[1], 2), 0.01 / n)
    np.add.at(joint, (band, *votes.T, queue.labels), 1 / n)
    for axis in range(1, joint.ndim - 1):
        joint = np.concatenate([joint, joint.sum(axis, keepdims=True)], axis)
    return joint, votes == queue.labels[:, None]


def _optimum(joint: np.ndarray, costs: np.ndarray, price: float) -> tuple[float, float]:
    """The errors and bill of the best policy, by dynamic programming over every set of answers."""
    # A complex number orders by its real part, the objective, and carries the bill along.
    stop, mass = joint.min(axis=-1) + 0j, joint.sum(axis=-1)
    to_go = stop
    for _ in range(ROUNDS):
        best = stop.copy()
        for team in list(product((False, True), repeat=costs.size))[1:]:
            before, after = (
                (slice(None), *(own if asked else slice(None) for asked in team))
                for own in (slice(2, 3), slice(0, 2))
            )
            asking = to_go[after].sum(tuple(1 + np.flatnonzero(team)), keepdims=True)
            asking += mass[before] * (costs @ team) * (price + 1j)
            best[before] = np.minimum(best[before], asking)
        to_go = best
    total = to_go[(slice(None), *[2] * costs.size)].sum()
    return total.real - price * total.imag, total.imag


def _planned(
    joint: np.ndarray, costs: np.ndarray, price: float, **panel: Any
) -> tuple[float, float]:
    """The same for the planner, given each case's true probabilities."""
    cells = np.indices((_N_BANDS, *[2] * costs.size)).reshape(1 + costs.size, -1)
    masses, band, votes = joint[tuple(cells)], cells[0], cells[1:].T
    asked = np.zeros(votes.shape, bool)

    def probabilities() -> np.ndarray:
        known = joint[band, *np.where(asked, votes, 2).T]
        return known / known.sum(axis=1, keepdims=True)

    panel |= {"costs": costs, "price": price, "available": band.size}
    for rounds in range(ROUNDS, 0, -1):
        answers = np.where(asked, votes, np.nan)
        plan = plan_questions(probabilities(), answers=answers, rounds=rounds, **panel)
        asked[plan.committee.case, plan.committee.expert] = True
    errors = masses[np.arange(band.size), probabilities().argmin(axis=1)].sum()
    return errors, masses.sum(axis=1) @ asked @ costs


def _against_optimum(run: Run, rng: np.random.Generator) -> np.ndarray:
    joint, right = _joint(10**6)
    correlations = np.corrcoef(right.T)
    panel = {
        "records": [[[a, 1 - a], [1 - a, a]] for a in right.mean(axis=0)],
        "families": np.minimum(np.arange(_N_PEOPLE + _N_JUDGES), _N_PEOPLE),
        "overlap": correlations[:_N_PEOPLE, _N_PEOPLE:].mean(),
        "within": correlations[_N_PEOPLE, _N_PEOPLE + 1 :].mean(),
    }
    errors, ratios = np.array([0.005, 0.01, 0.02, 0.03]), []
    for _ in range(6 if run.full else 2):
        costs = _prices(rng)
        prices = np.geomspace(0.002, 0.5, 20) / costs[:_N_PEOPLE].mean()
        best = _bills_at([_optimum(joint, costs, price) for price in prices], errors)
        ours = _bills_at([_planned(joint, costs, price, **panel) for price in prices], errors)
        ratios.append(ours / best)
    return np.array(ratios)


def _mean(ratios: Any) -> float:
    return float(np.exp(np.mean(np.log(ratios))))


def measure(run: Run) -> dict[str, Any]:
    rng, found = np.random.default_rng(2027), dict[str, Any]()
    for n_classes in _SHARES:
        fits = [_fitted(n_classes, 10_000, rng) for _ in range(6 if run.full else 2)]
        ratios = np.array([_against_cascades(*fit, _prices(rng)) for fit in fits])
        run.target(
            f"{n_classes} classes: the bill is {_mean(ratios):.2f} of the best cascade's (at most "
            f"0.8), and {ratios.max():.2f} at worst (at most 1.1)",
            _mean(ratios) <= 0.8 and ratios.max() <= 1.1,
        )
        values = [_values(*fit) for fit in fits]
        stated, real = np.mean([[row[1:] for row in rows] for rows in values], axis=0).T
        rows = [
            [row[0], f"{a:.3f}", f"{b:.3f}"]
            for row, a, b in zip(values[0], stated, real, strict=True)
        ]
        table(f"The fall in errors, with {n_classes} classes", ["", "stated", "real"], rows)
        worst = np.abs(stated / real - 1).max()
        run.target(
            f"{n_classes} classes: values are off by {worst:.0%} at worst (25%)", worst <= 0.25
        )
        found[f"{n_classes} classes"] = {"against the cascade": ratios.tolist(), "values": rows}
    ratios = _against_optimum(run, rng)
    run.target(
        f"the bill is {_mean(ratios):.2f} of the optimum's (at most 1.15), "
        f"and {ratios.max():.2f} at worst",
        _mean(ratios) <= 1.15,
    )
    return found | {"against the optimum": ratios.tolist()}
