"""What monitoring's estimates are worth, which changes it catches, and which bad gold it finds."""

import warnings
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pgdefer.core.checks import Floats, sums_by
from pgdefer.evaluation import baselines
from pgdefer.model.cases import NO_GOLD, Cases
from pgdefer.model.fitting import fit_model
from pgdefer.model.model import Model
from pgdefer.model.routing import Limits
from pgdefer.model.settings import Settings
from pgdefer.operations.estimates import WeightedGold, estimates
from pgdefer.operations.following import outcome
from pgdefer.operations.monitoring import monitor
from pgdefer.operations.replay import replay
from pgdefer.operations.sampling import draw

from .crowds import MANY, TWO, WITH_CLASSIFIER
from .harness import Run, table
from .promises import fitted_on_a_third, simulated
from .suite import real

_CROWDS = (*TWO, *MANY, "xray", "compas", "cifar10h", "llmjudge", "medtreat")
_ROUTED = Limits(price=0.02, rounds=4)


def measure(run: Run) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    found: dict[str, Any] = {"decay": _decay(run, rng)}
    if run.data is None:
        print("\nThe real crowds are skipped: name their folder with --data.")
        return found
    names = _CROWDS if run.full else ("mturk", "dog", "product")
    crowds = {
        name: Cases.of(real(run.data, name, **WITH_CLASSIFIER.get(name, {}))) for name in names
    }
    fits = {name: fitted_on_a_third(cases, rng) for name, cases in crowds.items()}
    found["estimates"] = _estimates(run, fits, rng)
    found["false alarms"] = _false_alarms(run, crowds, rng)
    if run.full:
        found["medtreat"] = _in_real_order(run.data)
    if find_spec("cleanlab"):
        found["wrong gold"] = _wrong_gold(run, fits, rng)
    return found


def _show(title: str, frame: pd.DataFrame) -> dict[str, Any]:
    rows = [[name, *(f"{value:.3f}" for value in row)] for name, row in frame.iterrows()]
    table(title, ["", *frame.columns], rows)
    return frame.to_dict()


def _estimates(run: Run, fits: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    draws = 400 if run.full else 60
    # A crowd needs many more cases than are drawn, or the sample is a census.
    pools = {name: fit for name, fit in fits.items() if len(fit[1]) >= 200}
    frame = pd.DataFrame(
        {name: _worth(model, pool, 50, draws, rng) for name, (model, pool) in pools.items()}
    ).T
    frame.loc["geometric mean"] = means = np.exp(np.log(frame).mean())
    shown = _show("Plain labels that one is worth, and coverage, at 50 gold cases", frame)
    model, pool = fitted_on_a_third(simulated(30_000, rng)[0], rng)
    worse, _ = simulated(20_000, rng, judges=((0.7, 1),) * 3, people=((0.8, 1),) * 4)
    hard = {
        f"{name}, {size} gold": _worth(model, cases.take(np.arange(5000)), size, draws, rng)
        for name, cases in [("rare errors", pool), ("miscalibrated", worse)]
        for size in (50, 400)
    }
    shown |= _show("The same on a simulated queue", others := pd.DataFrame(hard).T)
    if run.full:
        for rate, least in ("error rate", 1.7), ("prevalence", 5):
            run.target(
                f"{rate}: worth {means[rate]:.2f} labels, at least {least}", means[rate] >= least
            )
        covered = pd.concat([frame, others]).filter(like="covers").to_numpy().min()
        run.target(f"intervals cover at least 94%: {covered:.1%}", covered >= 0.94)
    return shown


def _worth(
    model: Model, pool: Cases, size: int, draws: int, rng: np.random.Generator
) -> dict[str, float]:
    """Against the mean squared error of as many plain labels, drawn without replacement."""
    n, found = len(pool), outcome(model, pool)

    def rates(weights: Floats) -> pd.DataFrame:
        sample = WeightedGold(np.ones(n), weights * n / weights.sum())
        return estimates(found, pool.labels, sample, np.zeros(n, np.intp), 1, model.classes)[0]

    truth, drawn = rates(np.ones(n))["value"], []
    for _ in range(draws):
        rows, chances = draw(found, size, rng)
        drawn.append(rates(sums_by(rows, 1 / chances, n)).to_numpy())
    value, low, high = np.transpose(drawn, (2, 0, 1))
    squared = pd.Series(np.mean((value - truth.to_numpy()) ** 2, axis=0), truth.index)
    covers = pd.Series(
        np.mean((low <= truth.to_numpy() + 1e-9) & (truth.to_numpy() <= high + 1e-9), axis=0),
        truth.index,
    )
    plain, covers = truth * (1 - truth) / size * (n - size) / (n - 1), covers[truth.notna()]
    shares = truth.index.str.startswith("prevalence")
    worth = {
        "error rate": plain.iloc[0] / squared.iloc[0],
        "prevalence": plain[shares].sum() / squared[shares].sum(),
        "covers error rate": covers.iloc[0],
        "covers the rest, at worst": covers.iloc[1:].min(),
    }
    if find_spec("ppi_py"):
        wrong = 1.0 * (found.decisions != pool.labels)
        error, worth["ppi-python's coverage"] = _ppi(wrong, found.doubt, size, draws, rng)
        events = [
            (1.0 * (pool.labels == c), found.probabilities[:, c]) for c in range(pool.n_classes)
        ]
        errors = [_ppi(*each, size, draws // 4, rng)[0] for each in events]
        worth["ppi-python: error rate"] = plain.iloc[0] / error
        worth["ppi-python: prevalence"] = plain[shares].sum() / sum(errors)
    return worth


def _ppi(events: Floats, stated: Floats, size: int, draws: int, rng: np.random.Generator) -> Any:
    """PPI++ on an even sample: its mean squared error and its coverage."""
    from ppi_py import ppi_mean_ci

    with warnings.catch_warnings(action="ignore"):
        orders = (np.split(rng.permutation(events.size), [size]) for _ in range(draws))
        limits = [
            ppi_mean_ci(events[own], stated[own], stated[rest], alpha=0.05) for own, rest in orders
        ]
    low, high = np.reshape(limits, (draws, 2)).T - events.mean()
    return np.mean(((low + high) / 2) ** 2), np.mean((low <= 0) & (high >= 0))


def _without_gold(cases: Cases) -> Cases:
    return replace(cases, labels=np.full(len(cases), NO_GOLD))


def _decay(run: Run, rng: np.random.Generator) -> dict[str, Any]:
    """One of a queue's people falls from 10% to 30% errors, and is watched for 200 votes."""
    rest, found = ((0.96, 0.6), (0.94, 0.35), (0.9, 0.4)), []
    for _ in range(20 if run.full else 2):
        cases, prices = simulated(6000, rng, people=((0.9, 0.05), *rest))
        model, costs = fitted_on_a_third(cases, rng)[0], np.array(list(prices.values()))
        for accuracy in (0.9, 0.7) * 5:
            week = _without_gold(simulated(2500, rng, people=((accuracy, 0.05), *rest))[0])
            for name, log in (
                ("every vote", week),
                ("routed", replay(model, week, _ROUTED, costs=costs)),
            ):
                case, expert, _ = log.votes.triples()
                rows = np.arange(case[expert == 0][199] + 1)
                seen = monitor(model, log.take(rows), rows)
                outcomes = ("false alarms", seen.alarm), ("caught", "person_1" in seen.changed)
                found.append((name, *outcomes[accuracy < 0.9]))
    frame = pd.DataFrame(found).pivot_table(2, 0, 1)
    shown = _show("A fall from 10% to 30% errors, after 200 votes", frame)
    if run.full:
        caught, false = frame["caught"].min(), frame["false alarms"].max()
        run.target(f"it is caught 9 times in 10: {caught:.0%}", caught >= 0.9)
        run.target(f"with at most 5% false alarms: {false:.0%}", false <= 0.05)
    return shown


def _false_alarms(run: Run, crowds: dict[str, Cases], rng: np.random.Generator) -> dict[str, Any]:
    found = {}
    for name, cases in crowds.items():
        alarms = []
        for _ in range(10 if run.full else 1):
            model, test = fitted_on_a_third(
                cases.take(rng.permutation(len(cases))), rng, needs_gold=False
            )
            logs = _without_gold(test), _without_gold(replay(model, test, _ROUTED))
            alarms.append([monitor(model, log, range(len(log))).alarm for log in logs])
        found[name] = np.mean(alarms, axis=0)
    frame = pd.DataFrame(found, ["every vote", "routed"]).T
    frame.loc["mean"] = means = frame.mean()
    shown = _show("False alarms on shuffled crowds", frame)
    if run.full:
        run.target(f"at most 5% on shuffled crowds: {means.max():.1%}", means.max() <= 0.05)
    return shown


def _in_real_order(folder: Path) -> list[str]:
    """The first half of medtreat's cases in time, against the second."""
    cases = Cases.of(real(folder, "medtreat", time="time"))
    early, late = map(cases.take, np.array_split(cases.in_time, 2))
    model = fit_model(replace(early, times=None), np.arange(2), Settings()).model
    changes = monitor(model, _without_gold(late), range(len(late))).changes
    both = np.intersect1d(early.votes.triples()[1], late.votes.triples()[1]).size
    print(f"\nmedtreat in its real order, with {both} workers in both halves:")
    print(changes.drop(columns="since").to_string(index=False))
    return [f"{each.name} {each.how}" for each in changes.itertuples()]


def _wrong_gold(run: Run, fits: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    from cleanlab.multiannotator import get_label_quality_multiannotator
    from cleanlab.rank import get_label_quality_scores
    from sklearn.metrics import average_precision_score

    found = {}
    for name, (model, test) in fits.items():
        test = test.take(np.flatnonzero(test.votes.per_case)[:2000])
        n, n_classes, scores = len(test), test.n_classes, []
        votes = pd.DataFrame(test.votes.to_matrix()).dropna(axis=1, how="all").round()
        shares = baselines.tallies(test.votes) + 1 / n_classes
        own = (
            shares / shares.sum(axis=1, keepdims=True)
            if test.classifier is None
            else test.classifier
        )
        for _ in range(3 if run.full else 1):
            flipped = rng.random(n) < 0.1
            labels = (test.labels + flipped * rng.integers(1, n_classes, n)) % n_classes
            ours = monitor(model, replace(test, labels=labels), range(n)).suspects.sort_values(
                "case"
            )
            with warnings.catch_warnings(action="ignore"):
                quality = get_label_quality_multiannotator(
                    votes.assign(gold=labels), own, return_annotator_stats=False, verbose=False
                )["detailed_label_quality"]["quality_annotator_gold"]
            same = get_label_quality_scores(labels, model.class_probabilities(test))
            scores.append(
                [average_precision_score(flipped, s) for s in (ours.chance_wrong, -quality, -same)]
            )
        found[name] = np.mean(scores, axis=0)
    frame = pd.DataFrame(found, ["pgdefer", "CROWDLAB", "cleanlab on our probabilities"]).T
    frame.loc["mean"] = means = frame.mean()
    shown = _show("Average precision in finding the tenth of the gold that was switched", frame)
    run.target(
        f"wrong gold is found as well as by cleanlab: {means.iloc[0]:.3f}",
        means.iloc[0] >= means.max() - 1e-6,
    )
    return shown
